//! Whether a repository's own files make git run a program, or print a secret, when it only reads.
//!
//! The user's global configuration is the user's own, and is not looked at.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::target::resolve;
use crate::host::disk::git::{attributed, common_folder, own_folder, read_index};
use crate::policy::is_secret_file;
use crate::spec::document::read_head;

const LONGEST_CONFIG: usize = 1 << 20;
const MOST_REPOSITORIES: usize = 200;

/// Keys that name a program, bring in more configuration, or make a read fetch. Sections are not
/// told apart, so that no trick with them can hide a key.
const RUNNING_KEYS: [&str; 12] = [
    "clean",
    "command",
    "driver",
    "external",
    "fsmonitor",
    "partialclone",
    "path",
    "process",
    "program",
    "promisor",
    "smudge",
    "textconv",
];

/// What `git lfs install` writes, and the values that turn a key off.
const HARMLESS_VALUES: [&str; 5] =
    ["false", "true", "git-lfs clean -- %f", "git-lfs smudge -- %f", "git-lfs filter-process"];

/// What the index lists that needs a closer look, by absolute path.
#[derive(Default)]
struct Listed {
    submodules: BTreeSet<PathBuf>,
    secrets: Vec<PathBuf>,
}

/// Why git, started in this folder, may run a program of the repository's choosing.
pub fn runs_programs(folder: &Path) -> Option<String> {
    hazard(folder, false)
}

/// Why git, started in this folder, is not provably read-only.
pub(super) fn hazard(folder: &Path, conceals_secrets: bool) -> Option<String> {
    let folder = resolve(folder).ok()?;
    let mut ahead = Vec::new();
    for top in folder.ancestors() {
        // A bare repository can arrive inside a clone, with any configuration.
        if top.join("HEAD").is_file() {
            ahead.push((top.to_owned(), top.to_owned()));
        }
        if let Some(git) = own_folder(top) {
            let is_repository = git.join("HEAD").is_file();
            ahead.push((top.to_owned(), git));
            if is_repository {
                break;
            }
        }
    }
    for _ in 0..MOST_REPOSITORIES {
        let (top, git) = ahead.pop()?;
        let common = common_folder(&git);
        if let Some(reason) = hazard_in(&top, &git, &common) {
            return Some(reason);
        }
        let Some(mut listed) = Listed::of(&top, &git, &common, conceals_secrets) else {
            return Some(format!("The index in {} cannot be checked.", git.display()));
        };
        if let Some(reason) = listed.secrets.iter().find_map(|it| unmasked(it, &top, &common)) {
            return Some(reason);
        }
        let modules = text(&top.join(".gitmodules")).unwrap_or_default();
        let modules = settings(&modules).filter(|(key, _)| key == "path");
        listed.submodules.extend(modules.map(|(_, to)| top.join(to)));
        let modules = listed.submodules.into_iter();
        ahead.extend(modules.filter_map(|top| own_folder(&top).map(|git| (top, git))));
    }
    Some("The repository has too many submodules to check.".into())
}

impl Listed {
    /// `git status` enters each repository that the index lists, whatever `.gitmodules` says.
    fn of(top: &Path, git: &Path, common: &Path, with_secrets: bool) -> Option<Self> {
        let config = text(&common.join("config")).unwrap_or_default();
        let is_sha256 = settings(&config).any(|it| it.0 == "objectformat" && it.1 == "sha256");
        let names = git.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
        let (mut listed, mut is_clear) = (Self::default(), true);
        for file in
            names.filter(|it| it == "index" || it.as_encoded_bytes().starts_with(b"sharedindex."))
        {
            read_index(&git.join(file), if is_sha256 { 32 } else { 20 }, |entry| {
                let text = String::from_utf8_lossy(entry.name);
                let name = Path::new(&*text);
                if entry.is_submodule {
                    // In a split index, an entry can take its name from the other file.
                    is_clear &= !text.is_empty() && text.as_bytes() == entry.name;
                    listed.submodules.insert(top.join(name));
                } else if with_secrets && is_secret_file(name) {
                    listed.secrets.push(top.join(name));
                }
            })?;
        }
        is_clear.then_some(listed)
    }
}

/// The repository's own attributes outrank those by which we have git take a secret for binary.
fn unmasked(secret: &Path, top: &Path, common: &Path) -> Option<String> {
    let folders = secret.ancestors().skip(1).take_while(|folder| folder.starts_with(top));
    let files = folders.map(|folder| (folder.join(".gitattributes"), folder));
    let shows = |word: &str| matches!(word.split('=').next(), Some("diff" | "!diff"));
    let (file, _) =
        files.chain([(common.join("info/attributes"), top)]).find(|(file, folder)| {
            // For a link, git takes the rules from the index.
            file.is_symlink()
                || attributed(file, folder, shows)
                    .is_some_and(|it| it.matched(secret, false).is_ignore())
        })?;
    Some(format!("{} lets git print {}, which may hold secrets.", file.display(), secret.display()))
}

fn hazard_in(top: &Path, git: &Path, common: &Path) -> Option<String> {
    let mut hooks = vec![common.join("hooks")];
    for file in [common.join("config"), git.join("config.worktree")] {
        let Some(config) = text(&file) else { continue };
        if config.len() > LONGEST_CONFIG {
            return Some(format!("{} is too large to check.", file.display()));
        }
        for (key, value) in settings(&config) {
            let unclear = value.contains(['"', '\\', '#', ';', '~', '%']);
            let runs = match key.as_str() {
                "hookspath" => {
                    hooks.push(top.join(value));
                    unclear
                }
                "worktree" => unclear || resolve(&git.join(value)).ok() != resolve(top).ok(),
                "promisor" => value != "false",
                key => RUNNING_KEYS.contains(&key) && !is_harmless(key, value),
            };
            if runs {
                return Some(format!(
                    "`{key}` in {} can make git run a program or read elsewhere.",
                    file.display()
                ));
            }
        }
    }
    // `git status` runs this one when it refreshes the index.
    let hook =
        hooks.iter().map(|hooks| hooks.join("post-index-change")).find(|hook| hook.exists())?;
    Some(format!("Git would run the hook {}.", hook.display()))
}

fn is_harmless(key: &str, value: &str) -> bool {
    !matches!(key, "path" | "partialclone") && HARMLESS_VALUES.contains(&value)
}

fn text(file: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&read_head(file, LONGEST_CONFIG + 1).ok()?).into_owned())
}

/// Everything that git could take for a key, in lower case, with its raw value. A key can follow
/// a section's header on the same line.
fn settings(config: &str) -> impl Iterator<Item = (String, &str)> {
    let starts = config.lines().flat_map(|line| {
        let after_header = line.match_indices(']').map(move |(at, _)| &line[at + 1..]);
        std::iter::once(line).chain(after_header)
    });
    starts.map(|start| {
        let start = start.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        let end =
            start.find(|c: char| !c.is_ascii_alphanumeric() && c != '-').unwrap_or(start.len());
        let value = start[end..].trim_start().trim_start_matches('=').trim();
        (start[..end].to_ascii_lowercase(), value)
    })
}
