#!/bin/sh
# The compose profile `demo`: learn a simulated company, then post the days on which it is attacked.
# It uses the graph `demo`, made anew each time, and leaves the others alone.
set -eu
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

oddlink simulate --users "${DEMO_USERS:-300}" --days 21 --attacks-from 14 \
  --train-out "$folder/history.parquet" --out "$folder/live.parquet"
oddlink train "$folder/history.parquet" --out "$folder/bundle"
oddlink admin restore "$folder/bundle" --graph demo --replace
oddlink send "$folder/live.parquet" --graph demo
echo "The incidents are in the console, under the graph demo."
