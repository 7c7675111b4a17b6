#!/usr/bin/env bash
# Drives sweeps of s.toml on the cluster of scripts/slurm-cluster. The test reads what they leave.
set -euxo pipefail
run=("$1" run s.toml --count 2 --warmup 0)

eventually() {
  set +x
  for _ in $(seq 3000); do
    "$@" && set -x && return
    sleep 0.02
  done
  return 1
}
has_cases() { [ "$(grep -c '^{"Case"' "$1" 2>/dev/null)" -ge 3 ] 2>/dev/null; }
array() { squeue --noheader --name kernmark --format %F | head -n 1; }
is_empty() { [ -z "$(squeue --noheader)" ]; }
has_ended() { [ "$(squeue --noheader --jobs "$1" --format %T)" = PENDING ]; }

"${run[@]}" --slurm 2 --json r.json --sbatch "--partition none" 2>rejected && exit 1
"${run[@]}" --slurm 2 --json l.json --sbatch "--partition brief --time 5" 2>too-long && exit 1
eventually is_empty

"${run[@]}" --slurm 3 --json "it's all.json" --sbatch "--partition all --exclusive" >/dev/null &
eventually has_cases "it's all.json.shards/1.json.journal"
task=$(array)_1
scontrol requeue "$task"
eventually has_ended "$task"
scontrol update "JobId=$task" StartTime=now
wait $! || [ $? = 1 ]

"${run[@]}" --slurm 4 --json c.json 2>cancelled &
eventually has_cases c.json.shards/1.json.journal
kill -TERM $!
wait $! || [ $? = 130 ]
eventually is_empty

mkdir f.json.shards
echo damaged >f.json.shards/2.json.journal
"${run[@]}" --axis n=1,2 --slurm 2 --json f.json --resume >/dev/null 2>failed && exit 1
test -s f.json
