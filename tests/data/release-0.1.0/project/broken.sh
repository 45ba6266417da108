#!/bin/sh
echo "no such input" >&2
exit 1
