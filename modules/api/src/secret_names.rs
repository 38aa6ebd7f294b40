//! Which names suggest a secret, where no parameter's type says so.

const SECRET_ENDINGS: [&str; 6] = ["jwt", "passcode", "password", "pemkey", "secret", "token"];
/// Too common to mask a run's output for, but enough to hide a variable that is only displayed.
const WEAK_WORDS: [&str; 6] = ["key", "pass", "passphrase", "passwd", "passwords", "tokens"];
/// A name that ends in one of these says where a secret is, or what is done with it.
const HARMLESS_ENDINGS: [&str; 5] = ["checking", "dir", "file", "name", "path"];

/// Whether a key of a service's settings holds a secret: `OS_PASSWORD`, `OIDCClientSecret`.
pub fn is_secret_key(key: &str) -> bool {
    let key = key.to_lowercase().replace('_', "");
    SECRET_ENDINGS.iter().any(|ending| key.ends_with(ending))
}

/// A wider test than [`is_secret_key`], for names that users choose: `db_pass_old`, `api_key`.
pub fn may_name_secret(name: &str) -> bool {
    let name = name.to_lowercase();
    let words = Vec::from_iter(name.split(['_', '-', '.']));
    let is_harmless = words.last().is_some_and(|it| HARMLESS_ENDINGS.contains(it));
    let is_secret = |word| SECRET_ENDINGS.contains(word) || WEAK_WORDS.contains(word);
    !is_harmless && words.iter().any(is_secret)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_a_secret_by_its_ending() {
        for key in [
            "OS_PASSCODE",
            "ServiceAccountJWT",
            "pem_key",
            "access_token",
        ] {
            assert!(is_secret_key(key), "{key}");
        }
        for key in [
            "MaxTokenTTL",
            "CONSUL_HTTP_TOKEN_FILE",
            "key",
            "JWTValidationPubKeys",
        ] {
            assert!(!is_secret_key(key), "{key}");
        }
    }

    #[test]
    fn a_variable_is_a_secret_by_any_word_unless_it_names_a_place() {
        assert!(may_name_secret("DB_pass_old") && may_name_secret("token.admin"));
        assert!(!may_name_secret("token_file") && !may_name_secret("bypass"));
    }
}
