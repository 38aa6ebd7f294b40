//! Randomness. With a seed it gives what Python's `random.Random` gives, so that a cron minute stays.

use gatewright_data::Kind;
use rand_mt::Mt;
use sha2::{Digest, Sha512};

use super::error::{EvalError, Result};
use super::term::{Number, Term};
use super::{limits, reads};

pub(super) enum Random {
    Seeded(Box<Mt>),
    /// Fit for passwords.
    System,
}

impl Random {
    pub(super) fn new(seed: Option<&Term>) -> Result<Self> {
        let Some(seed) = seed else {
            return Ok(Self::System);
        };
        let big_endian = match (seed.as_number().and_then(Number::whole), seed.kind()) {
            (Some(whole), _) => whole.unsigned_abs().to_be_bytes().to_vec(),
            (_, Some(Kind::Str(_) | Kind::Bytes(_))) => {
                let bytes = seed.bytes()?;
                [&bytes, Sha512::digest(&bytes).as_slice()].concat()
            }
            _ => return Err(seed.wrong_type("text or a whole number as the seed")),
        };
        limits::spend(100 + big_endian.len() / 4)?;
        let word = |bytes: &[u8]| bytes.iter().fold(0, |word, it| word << 8 | u32::from(*it));
        let mut key: Vec<u32> = big_endian.rchunks(4).map(word).collect();
        while key.len() > 1 && key.pop_if(|word| *word == 0).is_some() {}
        Ok(Self::Seeded(Box::new(Mt::new_with_key(key))))
    }

    fn word(&mut self) -> Result<u32> {
        limits::spend(1)?;
        match self {
            Self::Seeded(twister) => Ok(twister.next_u32()),
            Self::System => {
                reads::note_unrepeatable();
                getrandom::u32().map_err(|error| {
                    EvalError::new(format!("the system gives no randomness: {error}"))
                })
            }
        }
    }

    /// A number from 0 up to, but without, `bound`.
    pub(super) fn below(&mut self, bound: u128) -> Result<u128> {
        if bound == 0 {
            return Err(EvalError::new("there is nothing to choose from"));
        }
        let bits = bound.ilog2() + 1;
        loop {
            let mut number = 0;
            for done in (0..bits).step_by(32) {
                let spare = 32_u32.saturating_sub(bits - done);
                number |= u128::from(self.word()? >> spare) << done;
            }
            if number < bound {
                return Ok(number);
            }
        }
    }

    pub(super) fn choice<T: Clone>(&mut self, items: &[T]) -> Result<T> {
        let index = self.below(items.len() as u128)? as usize;
        Ok(items[index].clone())
    }

    pub(super) fn text(&mut self, alphabet: &str, length: usize) -> Result<String> {
        limits::make_items(length)?;
        let letters: Vec<_> = alphabet.chars().collect();
        (0..length).map(|_| self.choice(&letters)).collect()
    }

    pub(super) fn shuffle<T>(&mut self, items: &mut [T]) -> Result<()> {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last as u128 + 1)? as usize);
        }
        Ok(())
    }
}
