//! Git's folders, index and attributes, read without running git.

use std::fs;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::LARGEST_FILE;
use crate::spec::document::read_head;

const LARGEST_INDEX: u64 = 256 << 20;

/// Git ignores the line ends after a path, however many there are.
const POINTER_BYTES: usize = 1 << 20;

/// The git directory of the checkout at `top`: its `.git`, or what that file points at.
pub fn own_folder(top: &Path) -> Option<PathBuf> {
    let dot_git = top.join(".git");
    match dot_git.is_dir() {
        true => Some(dot_git),
        false => Some(top.join(pointer(&dot_git)?.strip_prefix("gitdir:")?.trim())),
    }
}

/// The git directory that all worktrees share.
pub fn common_folder(own: &Path) -> PathBuf {
    pointer(&own.join("commondir")).map_or(own.to_owned(), |to| own.join(to.trim()))
}

fn pointer(file: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&read_head(file, POINTER_BYTES).ok()?).into_owned())
}

pub struct Tracked<'a> {
    pub name: &'a [u8],
    pub is_submodule: bool,
    /// A regular file, in no conflict and with no special flag.
    pub is_plain: bool,
    /// Seconds and nanoseconds of the last change, then of the last write, then the size.
    pub stamp: [u32; 5],
    pub object: &'a [u8],
}

/// `None` if the index is unreadable or damaged.
pub fn read_index(file: &Path, hash_bytes: usize, each: impl FnMut(Tracked<'_>)) -> Option<()> {
    parse_index(&read(file, LARGEST_INDEX)?, hash_bytes, each)
}

/// Versions 2 to 4 of the format in `gitformat-index(5)`.
fn parse_index(
    mut index: &[u8],
    hash_bytes: usize,
    mut each: impl FnMut(Tracked<'_>),
) -> Option<()> {
    const PLAIN_FILE: u32 = 0b1000;
    const SUBMODULE: u32 = 0b1110;
    const EXTENDED: u16 = 0x4000;
    const STAGE: u16 = 0x3000;
    const NAME_LENGTH: u16 = 0x0fff;
    let word =
        |bytes: &[u8], n: usize| Some(u32::from_be_bytes(*bytes.get(n * 4..)?.first_chunk()?));
    let header = index.split_off(..12).filter(|header| header.starts_with(b"DIRC"))?;
    let version = word(header, 1).filter(|version| (2..=4).contains(version))?;
    let mut name = Vec::new();
    for _ in 0..word(header, 2)? {
        let remaining = index.len();
        let (stat, object) = (index.split_off(..40)?, index.split_off(..hash_bytes)?);
        let flags = u16::from_be_bytes(*index.split_off(..2)?.first_chunk()?);
        if flags & EXTENDED != 0 {
            index.split_off(..2)?;
        }
        let shared = if version == 4 { name.len().checked_sub(varint(&mut index)?)? } else { 0 };
        name.truncate(shared);
        name.extend_from_slice(index.split_off(..memchr::memchr(0, index)?)?);
        // Git goes by the stated length, and so would read other entries than we do.
        (name.len().min(NAME_LENGTH.into()) == usize::from(flags & NAME_LENGTH)).then_some(())?;
        let padding = if version == 4 { 1 } else { 8 - (remaining - index.len()) % 8 };
        index.split_off(..padding)?;
        let kind = word(stat, 6)? >> 12;
        each(Tracked {
            name: &name,
            is_submodule: kind == SUBMODULE,
            is_plain: kind == PLAIN_FILE && flags & (EXTENDED | STAGE) == 0,
            stamp: [word(stat, 0)?, word(stat, 1)?, word(stat, 2)?, word(stat, 3)?, word(stat, 9)?],
            object,
        });
    }
    Some(())
}

fn varint(bytes: &mut &[u8]) -> Option<usize> {
    let mut value = 0_usize;
    loop {
        let byte = *bytes.split_off_first()?;
        value = value.checked_add(usize::from(byte & 0x7f))?;
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(128)?;
    }
}

/// The files under `folder` to which an attributes file may give an attribute that is `wanted`.
pub fn attributed(file: &Path, folder: &Path, wanted: impl Fn(&str) -> bool) -> Option<Gitignore> {
    let mut builder = GitignoreBuilder::new(folder);
    for line in read_text(file)?.trim_start_matches('\u{feff}').lines() {
        let mut words = line.split_whitespace();
        let Some(pattern) = words.next() else { continue };
        // A macro, a quoted name, a class or a negation is not followed here, so it may be any file.
        let is_unclear = ["[attr]", "\"", "[:", "!"].iter().any(|mark| pattern.contains(mark));
        let pattern = if is_unclear { "*" } else { pattern };
        if words.any(&wanted) && builder.add_line(None, pattern).is_err() {
            builder.add_line(None, "*").ok()?;
        }
    }
    builder.build().ok().filter(|patterns| !patterns.is_empty())
}

/// `None` unless it is a readable plain file of at most `limit` bytes.
fn read(path: &Path, limit: u64) -> Option<Vec<u8>> {
    path.metadata().ok().filter(|metadata| metadata.is_file() && metadata.len() <= limit)?;
    fs::read(path).ok()
}

pub fn read_text(path: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&read(path, LARGEST_FILE)?).into_owned())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::property::config())]

        #[test]
        fn a_damaged_index_is_refused(
            version in 2_u8..=4,
            rest in prop::collection::vec(prop_oneof![Just(0_u8), Just(0xff), any::<u8>()], 0..400),
        ) {
            let index = [b"DIRC\0\0\0", &[version][..], b"\xff\xff\xff\xff", &rest].concat();
            prop_assert_eq!(parse_index(&index, 20, |_| {}), None);
        }
    }
}
