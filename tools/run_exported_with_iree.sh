#!/bin/sh
# Answers each case in a folder that `cinn-like export` wrote, with IREE's own tools: run_exported_with_iree.sh DIR

# Runs one stage's command. If that fails, it leaves the stage, the exit status and the tool's words in failed.txt.
attempt() {
  stage=$1
  shift
  timeout 120 "$@" > log.txt 2>&1 && return
  status=$?
  # The commands that pip installs are wrappers, which give a signal as 256 minus its number and not as 128 plus it.
  [ $status -gt 224 ] && [ $status -lt 255 ] && status=$((384 - status))
  { echo "$stage $status"; cat log.txt; } > failed.txt
  rm -f output*.bin
  return 1
}

[ "$(uname -m)" = x86_64 ] && cpu=x86-64-v3 || cpu=host
for folder in "${1:?name the folder}"/*/; do (
  cd "$folder" || exit
  rm -f failed.txt output*.bin
  attempt compiling iree-compile module.mlir -o module.vmfb --iree-input-type=stablehlo \
    --iree-input-demote-f64-to-f32=false --iree-hal-target-device=local \
    --iree-hal-local-target-device-backends=llvm-cpu --iree-llvmcpu-target-cpu=$cpu &&
  attempt running iree-run-module --module=module.vmfb --device=local-sync --function=main \
    $(sed 's/complex<f32>/cf64/; s/complex<f64>/cf128/; s/\(.*\) \(.*\)/--input=\2=@\1/' inputs.txt) \
    $(sed 's/\(.*\) .*/--output=@\1/' outputs.txt)
) done
exit 0
