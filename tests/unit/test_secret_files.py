"""A secret that is given in place of its file's name is never printed."""

import pytest

from runwake_runtime.errors import UserError
from runwake_runtime.secret import Secret
from tests.support.services import run_cli

KAFKA = {"RUNWAKE_KAFKA_BOOTSTRAP_SERVERS": "127.0.0.1:1"}


@pytest.mark.parametrize(
    "given", ["hunter2", "hunter2" * 999, "postgresql://me:hunter2@db/name"], ids=len
)
def test_only_the_setting_and_the_cause_are_told(given):
    with pytest.raises(UserError, match=r"file that X_FILE names: (No such|File name)") as caught:
        Secret.find("X", {"X_FILE": given})
    assert "hunter2" not in str(caught.value) + repr(Secret("X_FILE", file=given))


def test_the_doctor_names_the_settings_and_prints_neither_password():
    files = ["RUNWAKE_DATABASE_URL_FILE", "RUNWAKE_KAFKA_SASL_PASSWORD_FILE"]
    done = run_cli("doctor", "processor", env=KAFKA | dict.fromkeys(files, "hunter2"))
    assert done.returncode == 1 and all(name in done.stdout for name in files)
    assert "hunter2" not in done.stdout + done.stderr


def test_a_variable_filled_from_a_file_loses_its_mark_and_line_end():
    assert Secret.find("X", {"X": "\ufeff s3 cr\r\n"}).read() == " s3 cr"
