import pytest

from tests.support.tiny_models import tiny_chat_model


@pytest.fixture(scope="session")
def chat_folder(tmp_path_factory):
    return tiny_chat_model(tmp_path_factory.mktemp("chat"))
