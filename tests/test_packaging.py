import os
import subprocess
import sys

from tiny import ROOT

# Hides the extras, then reports the rewrite, the package's place and the peak memory.
PROGRAM = """
import sys
sys.modules.update(dict.fromkeys(["gradio", "evaluate", "omegaconf", "sacrebleu", "profanity_check", "openai"]))
import safemanifold_hf.cli
safemanifold_hf.cli.main(["rewrite", "Read the damn manual."])
import safemanifold_hf.publishing
print(safemanifold_hf.publishing._shipped("model_card/README.md").resolve(strict=True))
if sys.platform == "linux":
    print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def test_the_wheel_runs_outside_the_checkout_without_extras_in_under_2_gb(tmp_path):
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", tmp_path, ROOT], check=True)
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    rewrite, place, *kilobytes = done.stdout.splitlines()
    assert rewrite == "Read the manual."
    assert place.startswith(str(tmp_path))
    assert all(int(size) < 2e6 for size in kilobytes)
