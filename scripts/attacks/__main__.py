"""python -m scripts.attacks darpa lanl company clean --data FOLDER"""

import argparse
from pathlib import Path

from scripts.attacks import clean, company, darpa, lanl

parser = argparse.ArgumentParser(description="Measure the default detector on attacks, beside two baselines.")
parser.add_argument("parts", nargs="+", choices=["darpa", "lanl", "company", "clean"])
parser.add_argument(
    "--data", type=Path, default=Path(), help="holds darpa_original.csv.gz, U748_auth.csv.gz, redteam.txt"
)
parser.add_argument("--users", type=int, default=2000)
parser.add_argument("--seeds", type=int, nargs="+", default=[101])
arguments = parser.parse_args()
for part in arguments.parts:
    print(f"\n## {part}\n")
    if part in ("darpa", "lanl"):
        {"darpa": darpa, "lanl": lanl}[part].report(arguments.data)
    else:
        for seed in arguments.seeds:
            {"company": company, "clean": clean}[part].report(arguments.users, seed)
