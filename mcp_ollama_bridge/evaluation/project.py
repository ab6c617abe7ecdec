"""Generates the small seeded project that the tasks are about."""

import hashlib
import json
import os
import random
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from typing import Any

PEOPLE = ["Amara", "Bjorn", "Chiara", "Dmitri", "Esther", "Farid", "Greta", "Hiro", "Ines", "Jonas", "Kofi", "Lucia"]
WORDS = ["falcon", "juniper", "quartz", "harbor", "meadow", "cobalt", "lantern", "otter", "saffron", "tundra", "willow"]
CITIES = ["Lisbon", "Oslo", "Nairobi", "Quito", "Hanoi", "Perth"]
GOODS = ["kettle", "blanket", "compass", "ladder", "stapler", "hammock"]


class Project:
    """A git repository with code, documents, a log and a database. Its attributes are the facts inside."""

    def __init__(self, root: Path, seed: int) -> None:
        self.root = root
        self._random = rng = random.Random(seed)
        self.people, self.words = rng.sample(PEOPLE, len(PEOPLE)), rng.sample(WORDS, len(WORDS))
        self.title = f"{self.words[0].title()} Shop"
        self.version = f"{rng.randint(2, 9)}.{rng.randint(1, 20)}.{rng.randint(1, 9)}"
        self.port, self.timeout = rng.randint(3000, 9000), rng.randint(31, 59)
        self.workers, self.retries = rng.randint(21, 29), rng.randint(11, 19)
        self.tax, self.weight = rng.randint(61, 79), rng.randint(110, 190)
        self.limits = rng.randint(200, 499), rng.randint(500, 999)
        self.db_host, self.branch = f"db-{self.words[1]}.example", f"feature-{self.words[2]}"
        self.subject, self.first_subject = f"Add the {self.words[3]} discount", f"Start the {self.words[4]} prototype"
        self.untracked = f"{self.words[5]}.txt"
        self.error_code, self.batch, self.extension = (rng.randint(10_000, 99_999) for _ in range(3))
        self.city = rng.choice(["杭州", "成都", "南京", "西安"])
        self.customers = [(name, rng.choice(CITIES)) for name in self.people[: rng.randint(7, 11)]]
        self.products = list(zip(rng.sample(GOODS, 5), rng.sample(range(12, 95), 5), strict=True))
        self.orders = [(rng.randint(1, 7), rng.randint(1, 5), rng.randint(1, 9)) for _ in range(rng.randint(23, 58))]
        self._write_files()
        self._write_database()
        self._write_history()

    def read(self, path: str) -> str:
        file = self.root / path
        return file.read_text(encoding="utf-8") if file.is_file() else ""

    def write(self, path: str, text: str) -> None:
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text, encoding="utf-8")

    def query(self, sql: str) -> list[Any]:
        with closing(sqlite3.connect(self.root / "shop.db")) as database:
            return database.execute(sql).fetchall()

    def git(self, *args: str, author: str = "") -> str:
        name = author or self.people[1]
        who = ["-c", f"user.name={name}", "-c", f"user.email={name.lower()}@example.com"]
        date = "2026-03-04T10:00:00Z"
        env = {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date, "GIT_CONFIG_GLOBAL": os.devnull}
        command = ["git", "-C", str(self.root), *who, *args]
        return subprocess.run(command, check=True, capture_output=True, text=True, env=os.environ | env).stdout

    def snapshot(self) -> dict[str, str]:
        """A digest of each file and of git's state, to tell what a run changed."""
        files = (path for path in self.root.rglob("*") if path.is_file() and ".git" not in path.parts)
        state = {f.relative_to(self.root).as_posix(): hashlib.sha256(f.read_bytes()).hexdigest() for f in files}
        return state | {".git": self.git("branch", "-v") + self.git("diff", "--cached")}

    def _write_files(self) -> None:
        people, words = self.people, self.words
        settings = {"port": self.port, "timeout": self.timeout, "database": {"host": self.db_host}, "debug": False}
        files = {
            ".gitignore": "shop.db\n",
            "README.md": f"# {self.title}\n\nA small web shop.\n\nMaintainer: {people[0]}\nLicence: MIT\n",
            "pyproject.toml": f'[project]\nname = "{words[0]}-shop"\nversion = "{self.version}"\n',
            "config/settings.json": json.dumps(settings, indent=2) + "\n",
            "config/deploy.yaml": f"region: {words[6]}-west\nworkers: {self.workers}\nlimits_file: config/prod.ini\n",
            "config/dev.ini": f"[limits]\nmax_connections = {self.limits[0]}\n",
            "config/prod.ini": f"[limits]\nmax_connections = {self.limits[1]}\n",
            "src/billing.py": f"TAX_PERMILLE = {self.tax}\n\n\ndef compute_invoice(items):\n    return sum(items)\n",
            "src/shipping.py": f"MAX_WEIGHT = {self.weight}\n\n\ndef plan_route(stops):\n    return sorted(stops)\n",
            "src/client.py": f"MAX_RETRIES = {self.retries}\n\n\ndef fetch_{words[7]}(url):\n    return url\n",
            "docs/install.md": f"# Installing\n\nGet the source.\nRun `make {words[8]}` to build.\nThen start it.\n",
            "docs/oncall.md": "# On call\n\nThis week's rota is kept in notes/rota.txt.\n",
            "docs/办公室.md": f"# 办公室\n\n总部位于{self.city}。\n前台分机号是 {self.extension}。\n",
            "notes/rota.txt": f"Monday: {people[3]}\nTuesday: {people[4]}\nWednesday: {people[5]}\n",
            "notes/todo.txt": "fix the login page\nupdate the logo\n",
            "data/team.csv": f"name,role\n{people[6]},designer\n{people[7]},tester\n{people[8]},accountant\n",
            "logs/app.log": self.log(4000),
        }
        for path, text in files.items():
            self.write(path, text)

    def log(self, lines: int) -> str:
        """A repetitive log with one error, one batch record and a closing line."""
        rng = self._random
        events = [f"INFO GET /items/{rng.randint(1, 999)} served in {rng.randint(2, 90)} ms" for _ in range(lines)]
        events[rng.randrange(lines // 4, lines // 2)] = f"ERROR payment gateway refused with code {self.error_code}"
        events[rng.randrange(lines // 2, lines - 9)] = f"INFO nightly export finished as batch {self.batch}"
        events[-1] = f"INFO shutdown requested by {self.people[9]}"
        return "".join(
            f"2026-03-04 {n // 3600 % 24:02}:{n // 60 % 60:02}:{n % 60:02} {e}\n" for n, e in enumerate(events)
        )

    def _write_database(self) -> None:
        with closing(sqlite3.connect(self.root / "shop.db")) as database, database:
            database.executescript(
                "CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, city TEXT);"
                "CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT, price INTEGER);"
                "CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER, product_id INTEGER,"
                " quantity INTEGER)"
            )
            database.executemany("INSERT INTO customers VALUES (NULL, ?, ?)", self.customers)
            database.executemany("INSERT INTO products VALUES (NULL, ?, ?)", self.products)
            database.executemany("INSERT INTO orders VALUES (NULL, ?, ?, ?)", self.orders)

    def _write_history(self) -> None:
        self.git("init", "-q", "-b", "main")
        self.git("add", ".")
        self.git("commit", "-qm", self.first_subject)
        self.git("branch", self.branch)
        self.write("src/billing.py", self.read("src/billing.py") + "\n\ndef discount(total):\n    return total - 5\n")
        self.git("commit", "-qam", self.subject, author=self.people[2])
        self.write("notes/todo.txt", self.read("notes/todo.txt") + f"order more {self.words[9]} labels\n")
        self.write(self.untracked, "scratch\n")
