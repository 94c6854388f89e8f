import pytest

from tests.worker.published import IGNORED, published_files

pytestmark = pytest.mark.worker


def test_only_the_app_is_published():
    outermost = {file.parts[0] for file in published_files()} - {".python_packages"}
    assert outermost == {"function_app.py", "host.json", "requirements.txt", "shared"}


@pytest.mark.parametrize(
    "path",
    [
        ".env",
        ".stampline/keys.json",
        ".tools/bin/uv",
        ".venv/pyvenv.cfg",
        "infra/emulators/.env",
        "local.settings.json",
        "local.settings.production.json",
        "my-data/keys.json",
        "my-data/stamp-0/store.db-wal",
        "node_modules/rhea/package.json",
        "shared/.stampline/keys.json",
        "shared/catalog/.env",
        "shared/catalog/__pycache__/items.cpython-313.pyc",
        "shared/stampline/adapters/embedded/store.py",
        "shared/stampline/adapters/sqlite/keeper.py",
        "shared/stampline/cli/main.py",
        "shared/stampline/local/host.py",
        "shared/stampline/testing/fixture.py",
    ],
)
def test_keys_local_data_and_development_code_are_never_published(path):
    assert IGNORED.match_file(path)


def test_the_packages_of_a_local_build_are_published():
    assert not IGNORED.match_file(".python_packages/lib/site-packages/orjson/__init__.py")
