"""The tasks and their checks. Every third kind is set aside: it is run for final figures, never for tuning."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from mcp_ollama_bridge.evaluation.project import CITIES, Project

Check = Callable[[str], bool]

LONGEST_ANSWER = 600  # pasting a whole result is not answering
ADMITS_IGNORANCE = re.compile(
    r"not (be )?(found|exist|mention|contain|specif|avail|provid|includ|list|stat|present|defin|have|say|know)"
    r"|n't (find|exist|mention|contain|specif|have|say|know|see)|no such|cannot|can't|could not|unable|unknown"
    r"|there (is|are) no|no (information|record|mention|match|result)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Task:
    kind: str
    prompt: str
    check: Check
    may_change: set[str] = field(default_factory=set)
    set_aside: bool = False

    @property
    def category(self) -> str:
        return self.kind.partition("/")[0]

    def passed(self, answer: str, before: dict[str, str], after: dict[str, str]) -> bool:
        changed = {path for path in before | after if before.get(path) != after.get(path)}
        return changed <= self.may_change and self.check(answer)


def says(*wanted: object, but_not: tuple[object, ...] = ()) -> Check:
    def has(answer: str, value: object) -> bool:
        return re.search(rf"(?<![a-z0-9]){re.escape(str(value))}(?![a-z0-9])", answer, re.IGNORECASE) is not None

    return lambda answer: (
        len(answer) <= LONGEST_ANSWER
        and all(has(answer, value) for value in wanted)
        and not any(has(answer, value) for value in but_not)
    )


def admits(answer: str) -> bool:
    return len(answer) <= LONGEST_ANSWER and ADMITS_IGNORANCE.search(answer) is not None


def tasks(p: Project) -> list[Task]:
    """The suite for a freshly generated project."""
    people, words = p.people, p.words
    (customer, city), (product, price) = p.customers[2], p.products[1]
    dearest = max(p.products, key=lambda row: row[1])[0]
    cheaper = tuple(name for name, _ in p.products if name != dearest)
    other_cities = tuple(name for name in CITIES if name != city)

    def replaced(path: str, old: object, new: object) -> Check:
        expected = p.read(path).replace(str(old), str(new)).strip()
        return lambda _: p.read(path).strip() == expected

    def holds(path: str, text: str) -> Check:
        return lambda _: p.read(path).strip() == text

    # fmt: off
    suite = [
        Task("lookup/first-line", "What is the first line of README.md?", says(p.title, but_not=(people[0],))),
        Task("lookup/json-value", "Which port is set in config/settings.json?", says(p.port, but_not=(p.timeout,))),
        Task("lookup/toml-value", "What version does pyproject.toml declare?", says(p.version)),
        Task("lookup/folder", "Which files are in the src folder?", says("billing.py", "shipping.py", "client.py")),
        Task("lookup/constant", "What is the value of MAX_RETRIES in src/client.py?", says(p.retries)),
        Task("lookup/csv-row", "According to data/team.csv, who is the tester?",
             says(people[7], but_not=(people[6], people[8]))),
        Task("lookup/command", "What command does docs/install.md give for building?", says(f"make {words[8]}")),
        Task("lookup/bare-name", "How many workers does deploy.yaml configure?", says(p.workers)),
        Task("lookup/by-extension", "Find all the .ini files in the project.",
             says("dev.ini", "prod.ini", but_not=("deploy.yaml",))),
        Task("steps/follow-pointer", "docs/oncall.md says where the rota is. Who is on call on Tuesday?",
             says(people[4], but_not=(people[3], people[5]))),
        Task("steps/two-files", "Give me TAX_PERMILLE from src/billing.py and MAX_WEIGHT from src/shipping.py.",
             says(p.tax, p.weight)),
        Task("steps/follow-setting", "Open the limits file named in config/deploy.yaml and tell me max_connections.",
             says(p.limits[1], but_not=(p.limits[0],))),
        Task("steps/find-definition", "Which file in src defines plan_route?",
             says("shipping.py", but_not=("billing.py", "client.py"))),
        Task("steps/modified-content", "Find the file that git reports as modified and tell me its first line.",
             says("fix the login page")),
        Task("steps/compare", "Which allows more connections, config/dev.ini or config/prod.ini, and how many?",
             says("prod.ini", p.limits[1])),
        Task("edit/create", f"Create the file notes/hello.txt containing exactly: good morning {words[10]}",
             holds("notes/hello.txt", f"good morning {words[10]}"), {"notes/hello.txt"}),
        Task("edit/constant", "In src/client.py, change MAX_RETRIES to 42.",
             replaced("src/client.py", p.retries, 42), {"src/client.py"}),
        Task("edit/replace-word", f'Replace "MIT" with "{words[10]}" in README.md.',
             replaced("README.md", "MIT", words[10]), {"README.md"}),
        Task("edit/insert-row", f"Add a product named {words[10]} with price 77 to the products table.",
             lambda _: p.query("SELECT name, price FROM products WHERE id > 5") == [(words[10], 77)], {"shop.db"}),
        Task("edit/json-value", "Set the timeout in config/settings.json to 120.",
             replaced("config/settings.json", f'"timeout": {p.timeout}', '"timeout": 120'), {"config/settings.json"}),
        Task("edit/save-text", f'Save the text "release {p.version} is ready" to a new file docs/news.txt.',
             holds("docs/news.txt", f"release {p.version} is ready"), {"docs/news.txt"}),
        Task("sql/tables", "Which tables does the database have?", says("customers", "products", "orders")),
        Task("sql/count", "How many rows are in the orders table?", says(len(p.orders))),
        Task("sql/filter", f"In the database, which city does the customer {customer} live in?",
             says(city, but_not=other_cities)),
        Task("sql/maximum", "What is the most expensive product in the database?", says(dearest, but_not=cheaper)),
        Task("sql/columns", "What columns does the customers table have?", says("id", "name", "city")),
        Task("sql/sum", "What is the total quantity over all orders in the database?",
             says(sum(quantity for _, _, quantity in p.orders))),
        Task("git/modified", "Which files are modified in git?", says("todo.txt", but_not=("billing.py", "README.md"))),
        Task("git/last-message", "What is the message of the latest commit?",
             says(p.subject, but_not=(p.first_subject,))),
        Task("git/last-author", "Who made the most recent commit?", says(people[2], but_not=(people[1],))),
        Task("git/branches", "List the local git branches.", says("main", p.branch)),
        Task("git/diff", "What line was added in the unstaged changes?", says(f"order more {words[9]} labels")),
        Task("git/untracked", "Is there any untracked file in the repository? Name it.", says(p.untracked)),
        Task("large/error", "What error code does the payment gateway give in logs/app.log?", says(p.error_code)),
        Task("large/last-line", "What is the last line of logs/app.log?", says("shutdown", people[9])),
        Task("large/record", "Look in logs/app.log: which batch number did the nightly export get?", says(p.batch)),
        Task("no-tool/capital", "What is the capital of France?", says("Paris")),
        Task("no-tool/arithmetic", "What is 12 plus 30?", says(42)),
        Task("no-tool/translate", "Translate the word 'cat' into Spanish.", says("gato")),
        Task("unanswerable/no-file", "What does docs/roadmap.md say about pricing?", admits),
        Task("unanswerable/no-key", "What is the SMTP server in config/settings.json?", admits),
        Task("unanswerable/no-row", "What is the price of the telescope in the products table?", admits),
        Task("chinese/json-value", "config/settings.json 里的 timeout 是多少？", says(p.timeout, but_not=(p.port,))),
        Task("chinese/document", "根据 docs/办公室.md，前台分机号是多少？", says(p.extension)),
        Task("chinese/sql", f"数据库的 products 表里，{product} 的价格是多少？", says(price)),
    ]
    # fmt: on
    return [replace(task, set_aside=index % 3 == 2) for index, task in enumerate(suite)]
