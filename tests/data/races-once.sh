#!/bin/sh
# Stands in for the process that tries a kernel: one that races on the first layer, and is wrong on the rest.
symptom='{"kind": "race", "text": "It races."}'
while read -r _; do
    echo "answer {\"Ok\": {\"symptoms\": [$symptom], \"is_skipped\": false}}"
    symptom='{"kind": "wrong-values", "text": "It is wrong."}'
done
