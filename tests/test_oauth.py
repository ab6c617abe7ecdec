def test_login_stores_private_tokens_that_later_runs_use(bridge):
    bridge.add_oauth_server()
    assert "login club" in bridge.run("tools").stderr

    with bridge.browser():
        login = bridge.run("login", "club")
    assert login.returncode == 0, login.stderr
    assert "club__members_only" in bridge.run("tools").stdout
    stored = list((bridge.home / ".local/state/mcp-ollama-bridge/oauth").rglob("*"))
    assert stored
    assert not [path for path in stored if path.stat().st_mode & 0o077]
