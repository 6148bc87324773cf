"""python -m scripts.attacks PART... [--data FOLDER] [--users N] [--seeds N...]"""

import argparse
from pathlib import Path

from scripts.attacks import clean, company, darpa, fusing, lanl

OF_DATA = {"darpa": darpa, "lanl": lanl, "fusing": fusing}
SIMULATED = {"company": company, "clean": clean}
FILES = "darpa_original.csv.gz; U748_auth.csv.gz and redteam.txt; ml_uci.csv.gz and ml_enron.csv.gz"

parser = argparse.ArgumentParser(description="Measure the default detector on attacks, beside two baselines.")
parser.add_argument("parts", nargs="+", choices=[*OF_DATA, *SIMULATED])
parser.add_argument("--data", type=Path, default=Path(), help=f"The folder with the part's files: {FILES}")
parser.add_argument("--users", type=int, default=2000)
parser.add_argument("--seeds", type=int, nargs="+", default=[301])
arguments = parser.parse_args()
for part in arguments.parts:
    print(f"\n## {part}\n")
    if part in OF_DATA:
        OF_DATA[part].report(arguments.data)
    else:
        for seed in arguments.seeds:
            SIMULATED[part].report(arguments.users, seed)
