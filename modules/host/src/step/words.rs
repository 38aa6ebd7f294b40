//! A command's words, put together from a task's options.

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Words(Vec<String>);

impl Words {
    pub(crate) fn of(words: impl IntoIterator<Item = impl ToString>) -> Self {
        Self::default().all(words)
    }

    pub(crate) fn word(self, word: impl ToString) -> Self {
        self.all([word])
    }

    pub(crate) fn all(mut self, words: impl IntoIterator<Item = impl ToString>) -> Self {
        self.0
            .extend(words.into_iter().map(|word| word.to_string()));
        self
    }

    pub(crate) fn when(self, wanted: bool, word: &str) -> Self {
        self.all(wanted.then_some(word))
    }

    /// `FLAG VALUE`, if there is a value.
    pub(crate) fn option(self, flag: &str, value: Option<impl ToString>) -> Self {
        match value {
            Some(value) => self.word(flag).word(value),
            None => self,
        }
    }

    /// `PREFIXVALUE` as one word, for each value.
    pub(crate) fn joined(
        self,
        prefix: &str,
        values: impl IntoIterator<Item = impl std::fmt::Display>,
    ) -> Self {
        self.all(values.into_iter().map(|value| format!("{prefix}{value}")))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl IntoIterator for Words {
    type Item = String;
    type IntoIter = std::vec::IntoIter<String>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
