"""Where effects are checked: a real SMTP server, and real databases."""

import asyncio
import contextlib
import email
import email.policy
import os
import shutil
import subprocess
import tempfile
import uuid
from types import SimpleNamespace

import psycopg
import sqlalchemy as sa
from aiosmtpd.controller import Controller

from graphs.tools import sample
from tests.support.stack import free_port


def parse_mail(data):
    return email.message_from_bytes(data, policy=email.policy.default)


class Mailbox:
    def __init__(self):
        self.port, self.envelopes, self.hold = free_port(), [], False

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody@"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.envelopes.append(envelope)
        while self.hold:  # taken, but not yet confirmed
            await asyncio.sleep(0.05)
        return "250 OK"

    @property
    def recipients(self):
        return [address for envelope in self.envelopes for address in envelope.rcpt_tos]

    @property
    def mails(self):
        return [parse_mail(envelope.content) for envelope in self.envelopes]


@contextlib.contextmanager
def smtp_server(**options):
    mailbox = Mailbox()
    controller = Controller(mailbox, hostname="127.0.0.1", port=mailbox.port, **options)
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()


class Database:
    def __init__(self, url):
        self.url = url
        self.engine = sa.create_engine(url, poolclass=sa.NullPool)
        self.kind = self.engine.dialect.name

    def run(self, *statements):
        with self.engine.begin() as connection:
            for sql in statements:
                result = connection.execute(sa.text(sql))
            return [tuple(row) for row in result] if result.returns_rows else None

    def ids(self, table):
        return [key for (key,) in self.run(f"SELECT id FROM {table} ORDER BY id")]

    def dump(self):
        names = sa.inspect(self.engine).get_table_names()
        return {name: sorted(map(repr, self.run(f'SELECT * FROM "{name}"'))) for name in names}

    def reset(self):
        """Back to the sample data."""
        if self.kind == "postgresql":
            self.run("DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
        for name in sa.inspect(self.engine).get_table_names():
            self.run(f'DROP TABLE "{name}"')
        with self.engine.begin() as connection:
            sample.fill(connection)
        return self


@contextlib.contextmanager
def postgres_server(programs):
    """A new server. Its `url` is the superuser's."""
    port = free_port()
    user = "nobody" if os.geteuid() == 0 else None  # Postgres refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
        options = f"-h 127.0.0.1 -p {port} -k {folder} -c fsync=off"
        start = ("pg_ctl", "-w", "-l", f"{folder}/log", "-o", options, "start")

        @contextlib.contextmanager
        def stopped():
            run("pg_ctl", "-w", "-m", "fast", "stop")
            try:
                yield
            finally:
                run(*start)

        run(*start)
        try:
            url = f"postgresql://postgres@127.0.0.1:{port}/postgres"
            yield SimpleNamespace(url=url, stopped=stopped)
        finally:
            run("pg_ctl", "-w", "-m", "immediate", "stop")


def new_database(postgres):
    name = f"db_{uuid.uuid4().hex}"
    with psycopg.connect(postgres.url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{postgres.url.rpartition('/')[0]}/{name}"
