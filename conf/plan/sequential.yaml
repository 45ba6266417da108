# All of A, then all of B. Drift cannot be told from effect, so every verdict is `unpaired`.
order: sequential
