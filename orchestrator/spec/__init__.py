"""From a plain config to a frozen, validated sweep."""
