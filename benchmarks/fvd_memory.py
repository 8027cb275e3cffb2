"""Time and peak memory of `mutoscope score` on a folder against itself, from an empty cache. Linux only."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--clips", type=int, nargs="+", default=[64, 256])
    args = parser.parse_args()
    print("| Clips a side | FVD | Seconds | Peak memory, GB |\n|---|---|---|---|")
    for clips in args.clips:
        command = [sys.executable, "-m", "mutoscope", "score", args.folder, args.folder, f"--clips={clips}", "--json"]
        start = time.perf_counter()
        with (
            tempfile.TemporaryDirectory() as cache,
            subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"MUTOSCOPE_CACHE": cache}) as process,
        ):
            result = json.load(process.stdout)
            gigabytes = os.wait4(process.pid, 0)[2].ru_maxrss * 1024 / 1e9
        seconds = time.perf_counter() - start
        print(f"| {result['real_clips']} | {result['fvd']} | {seconds:.0f} | {gigabytes:.2f} |", flush=True)


if __name__ == "__main__":
    main()
