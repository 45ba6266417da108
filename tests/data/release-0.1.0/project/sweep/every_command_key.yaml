# @package _global_
backends:
  all:
    runner: command
    label: All
    argv: "./nap.sh {seconds}"
    shell: true
    prepare: "true"
    cleanup: ["true"]
    env: {LEVEL: "{level}"}
    cwd: sweep
    variables: {level: 1}
    vary: {seconds: [0, 1], timing: [wall, reported], output: [discard, log]}
    exclude: [{seconds: 1, output: log}]
