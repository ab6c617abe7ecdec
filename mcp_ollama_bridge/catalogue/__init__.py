"""Names, policy and consent: the one gate for every call."""
