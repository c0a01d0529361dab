"""`SSL_CERT_FILE` adds an authority to the public ones, for every client."""

import contextlib
import os
import ssl
import urllib.request
from pathlib import Path

import certifi
import httpx
import pytest
import trustme
from cryptography import x509
from langchain.tools import ToolException

from graphs.tools.search import google_serper
from signoff import Invalid
from signoff.certificates import trust_private_authority
from signoff.cli import deployment
from signoff.config import addresses
from tests.support import stack, web
from tests.support.apis import Apis
from tests.support.model import KEY, Model
from tests.test_models import hello


def served_by(authority):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    return context


@pytest.fixture
def private(tmp_path):
    """A server's TLS context. Its authority is in a file as Notepad saves it."""
    authority = trustme.CA()
    pem = authority.cert_pem.bytes().decode()
    (tmp_path / "ca.pem").write_text(pem, "utf-8-sig", newline="\r\n")
    os.environ.pop("REQUESTS_CA_BUNDLE", None)
    os.environ["SSL_CERT_FILE"] = str(tmp_path / "ca.pem")
    return served_by(authority)


def notify(url):
    return addresses.sender(url.replace("https", "jsons")).notify("Hello")


async def test_each_kind_of_client_trusts_it(private):
    trust_private_authority()
    with web.serve(Apis(Model()), private) as url:
        os.environ.update(SERPER_BASE_URL=url, SERPER_API_KEY=KEY)
        os.environ.update(DEEPSEEK_BASE_URL=url, DEEPSEEK_API_KEY=KEY)
        assert "1:03:44" in google_serper.invoke("race")
        assert (await hello()).text == "Done."
    with web.serve(lambda request: request.reply({}), private) as url:
        assert notify(url)
        assert urllib.request.build_opener().open(url).status == 200


def authorities(file):
    """Not through `ssl`, whose contexts cannot list them once LangGraph's server is imported."""
    return set(x509.load_pem_x509_certificates(Path(file).read_bytes()))


def test_the_public_ones_are_still_trusted_and_no_other(private):
    trust_private_authority()

    assert authorities(certifi.where()) < authorities(os.environ["SSL_CERT_FILE"])
    with web.serve(lambda request: request.reply({}), served_by(trustme.CA())) as url:
        assert not notify(url)
        os.environ.update(SERPER_BASE_URL=url, SERPER_API_KEY=KEY)
        with pytest.raises(ToolException, match="certificate.*SSL_CERT_FILE"):
            google_serper.invoke("race")


def test_an_authority_that_requests_was_given_stays(private, tmp_path):
    other = trustme.CA()
    other.cert_pem.write_to_path(tmp_path / "other.pem")
    os.environ["REQUESTS_CA_BUNDLE"] = str(tmp_path / "other.pem")
    trust_private_authority()

    for context in (private, served_by(other)):
        with web.serve(lambda request: request.reply({}), context) as url:
            assert notify(url)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"\x30\x82\x01\x0a", "holds no certificate"),
        (b"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----", "damaged"),
    ],
)
def test_a_file_that_is_not_pem_is_named(tmp_path, content, words):
    (tmp_path / "ca.pem").write_bytes(content)
    os.environ["SSL_CERT_FILE"] = str(tmp_path / "ca.pem")
    with pytest.raises(Invalid, match=f"SSL_CERT_FILE.*{words}"):
        trust_private_authority()


def test_a_command_takes_it_from_the_env_file(tmp_path):
    os.environ.pop("SSL_CERT_FILE", None)
    (tmp_path / ".env").write_text("SSL_CERT_FILE=missing.pem\n")
    assert "SSL_CERT_FILE names missing.pem" in stack.cli("check", cwd=tmp_path).stderr


def test_the_server_gets_the_public_ones_with_it(private, tmp_path):
    (stack.project(tmp_path) / ".env").write_text("SSL_CERT_FILE=ca.pem\n")
    (tmp_path / "home").mkdir()
    with contextlib.chdir(tmp_path):
        given = deployment.generate().variables
    context = ssl.create_default_context(cafile=given["SSL_CERT_FILE"])

    assert authorities(certifi.where()) < authorities(given["SSL_CERT_FILE"])
    with web.serve(lambda request: request.reply({}), private) as url:
        assert httpx.get(url, verify=context).is_success
