"""`.env` and addresses as people save and type them."""

import os

import pytest

from signoff import Invalid, config, pasted
from signoff.cli import deployment
from signoff.cli.environment import EnvFiles
from signoff.reviews.arguments import parse_as_type
from signoff.runtime.connection import server_url
from signoff.settings import ClientSettings
from tests.support.stack import ROOT


def load_env(path=".env"):
    EnvFiles.read(str(path)).load()


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("encoding", ["cp1252", "gb18030", "utf-16", "utf-16-le"])
@pytest.mark.parametrize(
    ("name", "text", "read"),
    [
        (".env", "A=1\nNAME=Müller", load_env),
        ("signoff.toml", "[[rule]]\nwhen = \"args.name == 'Müller'\"", config.load),
        ("langgraph.json", '{"graphs":\n{"Müller": "a:b"}}', deployment.generate),
    ],
)
def test_a_file_that_is_not_utf_8_is_refused_and_never_guessed_at(
    tmp_path, name, text, read, encoding
):
    (tmp_path / name).write_text(text.replace("ü", "u") if "le" in encoding else text, encoding)
    with pytest.raises(Invalid, match=rf"{name} .*(line \d|NUL).*Save it as UTF-8"):
        read()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_env_files_as_editors_save_them(tmp_path, encoding, newline):
    lines = [
        "signoff_url = 127.0.0.1:9/ ",
        "",
        "# 数据",
        'export SIGNOFF_HOME="数据"',
        "SIGNOFF_TOKEN=",
    ]
    (tmp_path / ".env").write_bytes(newline.join(lines).encode(encoding))
    del os.environ["SIGNOFF_HOME"]

    load_env(tmp_path / ".env")

    settings = ClientSettings()
    assert (server_url(None), str(settings.home), settings.token) == (
        "http://127.0.0.1:9",
        "数据",
        None,
    )


@pytest.mark.parametrize(
    "line", ["KEY＝secret", "KEY: secret", "KEY=“secret”", 'KEY="secret', "secret"]
)
def test_a_line_that_cannot_be_read_is_named_but_not_quoted(tmp_path, line):
    (tmp_path / ".env").write_text(f"A=1\n\n{line}\n", "utf-8")
    with pytest.raises(Invalid, match="line 3") as error:
        load_env(tmp_path / ".env")
    assert "secret" not in str(error.value).rpartition("line 3")[2]


def test_the_environment_beats_the_file(tmp_path):
    (tmp_path / ".env").write_text("SIGNOFF_URL=http://127.0.0.1:1")
    os.environ["SIGNOFF_URL"] = "http://127.0.0.1:2"
    load_env(tmp_path / ".env")
    assert server_url(None) == "http://127.0.0.1:2"


def test_the_example_sets_nothing_until_it_is_edited():
    before = dict(os.environ)
    load_env(ROOT / ".env.example")
    assert os.environ == before


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        (" localhost:2024/ ", "http://localhost:2024"),
        ("HTTP://127.0.0.1:2024", "http://127.0.0.1:2024"),
        ('"127.0.0.1:9"\u3000', "http://127.0.0.1:9"),
        ("agents.example.com/api/", "https://agents.example.com/api"),
    ],
)
def test_addresses_as_people_type_them(typed, url):
    assert server_url(typed) == url


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ('{"graphs": {"a": "http://好，#"},\r\n}', "comma after the last item"),
        ('// mine\n{"graphs": {}}', "no comments"),
        ("{“graphs”：{}}", "half-width"),
        ("", "is empty"),
        (r'{"graphs": {"a": ".\\a.py:graph"}}', "path of 'a' with /"),
        (r'{"graphs": {"a": {"path": ".\refunds.py:graph"}}}', "path of 'a' with /"),
        ('{"graphs": []  , "auth": "x"}', '"auth" must be an object'),
    ],
)
def test_a_slip_in_langgraph_json_is_named(tmp_path, monkeypatch, typed, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "langgraph.json").write_text(typed, "utf-8-sig")

    with pytest.raises(Invalid, match=words):
        deployment.generate()


@pytest.mark.parametrize(
    "typed",
    ["http://127.0.0.1：9", "http：//a.test", "ftp://a.test", "a:secret@a.test", "a b", " "],
)
def test_an_address_that_cannot_be_used_is_named_but_not_quoted(typed):
    with pytest.raises(Invalid, match="SIGNOFF_URL must look like") as error:
        server_url(typed)
    assert "secret" not in str(error.value)


@pytest.mark.parametrize("typed", [" k-1\r\n", "'k-1'", "“k-1”", "bearer  k-1", "\ufeffk-1\u200b"])
def test_a_key_as_people_paste_it(typed):
    assert pasted.key(typed, "KEY") == "k-1"


@pytest.mark.parametrize("typed", ['""', " ", "k\n1", "ｋ-1"])
def test_what_is_no_key_is_refused(typed):
    with pytest.raises(Invalid, match="KEY .* Paste it again"):
        pasted.key(typed, "KEY")


def test_yes_and_no_are_read_only_where_a_flag_is_wanted():
    words = ["yes", " Y ", "是", "Ｔrue", "No", "否"]
    assert [parse_as_type({}, False, "urgent", word) for word in words] == [True] * 4 + [False] * 2
    assert parse_as_type({"type": "boolean"}, "", "The answer", "是") is True
    assert parse_as_type({}, "old", "subject", "yes") == "yes"
    with pytest.raises(Invalid, match="not text"):
        parse_as_type({}, 3, "count", "yes")


@pytest.mark.parametrize(
    ("name", "read"),
    [(".env", load_env), ("signoff.toml", config.load), ("langgraph.json", deployment.generate)],
)
def test_a_file_that_notepad_saved_as_txt_is_not_passed_over(tmp_path, name, read):
    (tmp_path / f"{name}.txt").touch()
    with pytest.raises(Invalid, match="Take the .txt off"):
        read()
