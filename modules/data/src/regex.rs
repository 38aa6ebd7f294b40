//! Python-style regular expressions.
