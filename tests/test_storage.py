import subprocess
import sys

import pytest

from hdem_cli.errors import InputError
from hdem_cli.storage import check_output

# In its own process, since the fault that this guards against is a crash. A file-size limit stands for a full disk.
FILL_THE_DISK = """
import resource
from pathlib import Path
import numpy as np
from hdem_cli.storage import create_hdf5

resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
for size, options in [(100, {}), (10_000, {"compression": "gzip"}), (1_000_000, {})]:
    try:
        with create_hdf5(Path("out.h5"), "test", 1) as file:
            for number in range(300):
                file.create_dataset(str(number), data=np.sin(np.arange(size)), **options)
    except OSError as error:
        print(error.strerror, error.filename)
"""


def test_an_hdf5_file_that_does_not_fit_is_one_os_error_and_spares_the_old_file(tmp_path):
    (tmp_path / "out.h5").write_text("old")
    done = subprocess.run([sys.executable, "-B", "-c", FILL_THE_DISK], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "File too large out.h5\n" * 3, "")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.h5": "old"}


def test_an_input_is_never_an_output_even_through_a_link(tmp_path):
    (tmp_path / "input").touch()
    (tmp_path / "link").symlink_to("input")
    check_output(tmp_path / "link", overwrite=True)
    with pytest.raises(InputError, match="also an input"):
        check_output(tmp_path / "link", overwrite=True, inputs=[None, tmp_path / "input"])
    with pytest.raises(InputError, match="is a folder"):
        check_output(tmp_path, overwrite=True)
