//! The provider keys that must not reach a child process, a model, a client or the store.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::ops::Range;
use std::sync::Arc;

use memchr::memmem;
use sha2::{Digest, Sha256};

use crate::event::Shared;

/// What stands in for a key.
pub const MASK: &str = "[masked provider key]";

/// Shorter values, such as `unused`, would mask ordinary words.
const SHORTEST_MASKED: usize = 16;

#[derive(Default)]
pub struct Secrets(Shared<Arc<Known>>);

#[derive(Clone, Default)]
struct Known {
    variables: BTreeSet<String>,
    /// Longest first, so that a key that contains another is masked whole.
    values: Vec<String>,
}

impl Known {
    fn add(&mut self, values: impl Iterator<Item = String>) {
        self.values.extend(values.filter(|value| value.len() >= SHORTEST_MASKED));
        self.values.sort_by(|a, b| (Reverse(a.len()), a).cmp(&(Reverse(b.len()), b)));
        self.values.dedup();
    }
}

impl Secrets {
    pub fn new(
        variables: impl IntoIterator<Item = String>,
        values: impl IntoIterator<Item = String>,
    ) -> Self {
        let mut known = Known { variables: variables.into_iter().collect(), values: Vec::new() };
        known.add(values.into_iter().map(|value| value.trim().to_owned()));
        Self(Shared::new(Arc::new(known)))
    }

    /// Adds keys. One that was replaced or logged out may still be valid, so none is forgotten.
    pub fn learn(&self, more: &Self) {
        let more = more.known();
        let mut held = self.0.lock();
        let known = Arc::make_mut(&mut held);
        let new: Vec<_> = more.variables.difference(&known.variables).cloned().collect();
        known.variables.extend(new);
        known.add(more.values.iter().cloned());
    }

    fn known(&self) -> Arc<Known> {
        self.0.lock().clone()
    }

    /// Whether a child must not inherit this variable: it is a key, or holds a copy of one.
    pub fn withholds(&self, name: &OsStr, value: &OsStr) -> bool {
        name.to_str().is_some_and(|name| self.known().variables.contains(name))
            || self.occur_in(value.as_encoded_bytes())
    }

    pub fn occur_in(&self, bytes: &[u8]) -> bool {
        self.known().values.iter().any(|value| memmem::find(bytes, value.as_bytes()).is_some())
            || self.cut_keys(bytes).next().is_some()
    }

    /// Where a message was cut short inside a key, and much of the key is left.
    fn cut_keys(&self, bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
        let before = |cut: usize| cut - self.unfinished(&bytes[..cut])..cut;
        memmem::find_iter(bytes, "…").map(before).filter(|start| start.len() >= SHORTEST_MASKED)
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let (mut masked, mut from) = (String::new(), 0);
        for start in self.cut_keys(text.as_bytes()) {
            masked += text.get(from..start.start).unwrap_or_default();
            (masked, from) = (masked + MASK, start.end);
        }
        let text = if from == 0 { Cow::Borrowed(text) } else { (masked + &text[from..]).into() };
        self.known().values.iter().fold(text, |text, value| match text.contains(value.as_str()) {
            true => Cow::Owned(text.replace(value.as_str(), MASK)),
            false => text,
        })
    }

    /// For a copy that is stored: each key gives way to a mark that `unseal` can turn back.
    pub fn seal(&self, bytes: Vec<u8>) -> Vec<u8> {
        self.known().values.iter().fold(bytes, |bytes, key| replace(bytes, key, &seal_of(key)))
    }

    /// The marks of keys that are no longer known stay.
    pub fn unseal(&self, bytes: Vec<u8>) -> Vec<u8> {
        self.known().values.iter().fold(bytes, |bytes, key| replace(bytes, &seal_of(key), key))
    }

    /// How many bytes at the end could be the start of a key.
    fn unfinished(&self, bytes: &[u8]) -> usize {
        let overlap = |key: &[u8]| (1..key.len()).rev().find(|&n| bytes.ends_with(&key[..n]));
        self.known().values.iter().filter_map(|value| overlap(value.as_bytes())).max().unwrap_or(0)
    }
}

/// Masks bytes that arrive in pieces, where a key may straddle two of them.
#[derive(Default)]
pub struct StreamMask {
    held: Vec<u8>,
}

impl StreamMask {
    /// Returns what is safe to pass on.
    pub fn push(&mut self, secrets: &Secrets, piece: &[u8]) -> Vec<u8> {
        let mut bytes = std::mem::take(&mut self.held);
        bytes.extend_from_slice(piece);
        for value in &secrets.known().values {
            bytes = replace(bytes, value, MASK);
        }
        self.held = bytes.split_off(bytes.len() - secrets.unfinished(&bytes));
        bytes
    }

    pub fn finish(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.held)
    }
}

fn seal_of(key: &str) -> String {
    format!("[sealed provider key {:x}]", Sha256::digest(key))
}

fn replace(bytes: Vec<u8>, key: &str, with: &str) -> Vec<u8> {
    let mut masked = Vec::new();
    let mut from = 0;
    for at in memmem::find_iter(&bytes, key) {
        masked.extend_from_slice(&bytes[from..at]);
        masked.extend_from_slice(with.as_bytes());
        from = at + key.len();
    }
    if from == 0 {
        return bytes;
    }
    masked.extend_from_slice(&bytes[from..]);
    masked
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "sk-0123456789abcdef";

    #[test]
    fn a_key_is_masked_wherever_the_stream_is_cut() {
        let secrets = Secrets::new([], [KEY.to_owned(), "short".to_owned()]);
        let text = format!("short sk-{KEY}{KEY} sk-01");
        for cut in 0..=text.len() {
            let mut mask = StreamMask::default();
            let mut out = mask.push(&secrets, &text.as_bytes()[..cut]);
            out.extend(mask.push(&secrets, &text.as_bytes()[cut..]));
            out.extend(mask.finish());
            assert_eq!(String::from_utf8(out).unwrap(), format!("short sk-{MASK}{MASK} sk-01"));
        }
    }

    #[test]
    fn a_key_that_a_message_cut_short_is_masked() {
        let secrets = Secrets::new([], [KEY.to_owned()]);
        let text = format!("語 {}… and sk-01…", &KEY[..17]);
        assert!(secrets.occur_in(text.as_bytes()));
        assert_eq!(secrets.mask(&text), format!("語 {MASK}… and sk-01…"));
    }

    #[test]
    fn keys_that_are_learned_at_the_same_time_are_all_kept() {
        let secrets = &Secrets::default();
        let keys: Vec<_> = (0..400).map(|n| format!("{KEY}-{n:03}")).collect();
        std::thread::scope(|scope| {
            for keys in keys.chunks(100) {
                let learn = |key: &String| secrets.learn(&Secrets::new([], [key.clone()]));
                scope.spawn(move || keys.iter().for_each(learn));
            }
        });
        assert_eq!(secrets.known().values, keys);
    }

    #[test]
    fn a_copy_of_a_key_under_another_name_is_withheld() {
        let secrets = Secrets::new(["A_KEY".to_owned()], [KEY.to_owned()]);
        assert!(secrets.withholds("A_KEY".as_ref(), "x".as_ref()));
        assert!(secrets.withholds("HEADER".as_ref(), format!("Bearer {KEY}").as_ref()));
        assert!(!secrets.withholds("PATH".as_ref(), "/bin".as_ref()));
    }
}
