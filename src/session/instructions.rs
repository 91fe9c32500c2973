//! `AGENTS.md` and the spec's instruction files, as text for the system prompt.

use std::path::Path;

use super::exposure::Exposed;
use super::trust::Review;
use crate::config::Env;
use crate::event::text::head;
use crate::host::repository_root;
use crate::spec::{Loaded, document, expand_path};

const FILE_BYTES: usize = 32 << 10;
const TOTAL_BYTES: usize = 64 << 10;
const MAX_LISTED: usize = 64;

const AGENTS: [&str; 4] = ["AGENTS.md", "agents.md", "Agents.md", "AGENTS.MD"];
const CLAUDE: &str = "CLAUDE.md";
const OWN: &str = "SUPERQODE.md";

#[derive(Debug, Default)]
pub struct Instructions {
    /// Empty if there are none.
    pub text: String,
    /// The names of the files in `text`.
    pub files: Vec<String>,
    pub warnings: Vec<String>,
}

/// The user's files, then the repository's from its root down, then those that the spec lists.
pub fn load(review: &Review, env: &Env) -> Instructions {
    let (loaded, workspace) = (review.loaded(), review.workspace());
    let mut all = Instructions::default();
    let mut texts: Vec<String> = Vec::new();
    let mut left = TOTAL_BYTES;
    for file in files(loaded, workspace, env) {
        if !review.permits(&file) {
            all.warnings.push(file.left_out());
            continue;
        }
        let name = file.path.strip_prefix(workspace).unwrap_or(&file.path).display().to_string();
        let room = FILE_BYTES.min(left);
        match read(&file.real, room) {
            Ok((_, true)) if room == 0 => {
                all.warnings
                    .push(format!("{name} is left out: instructions are limited to 64 KiB."));
            }
            Err(error) => all.warnings.push(format!("{name} is left out: {error}.")),
            Ok((text, cut)) => {
                if cut {
                    all.warnings
                        .push(format!("Only the first {room} bytes of {name} reach the model."));
                }
                if !text.is_empty() && !texts.contains(&text) {
                    let end = if cut { "\n[The rest of this file is not shown.]" } else { "" };
                    let gap = if texts.is_empty() { "" } else { "\n\n" };
                    all.text += &format!("{gap}Instructions from {name}:\n{text}{end}");
                    all.files.push(name);
                    left -= if cut { room } else { text.len() };
                    texts.push(text);
                }
            }
        }
    }
    let missing = listed(loaded).filter(|name| ![AGENTS[0], CLAUDE, OWN].contains(name));
    for name in missing.filter(|name| !expand_path(name, workspace, env.home()).exists()) {
        all.warnings.push(format!("context.instruction_files: there is no file {name:?}."));
    }
    if loaded.spec.context.instruction_files.len() > MAX_LISTED {
        all.warnings
            .push(format!("context.instruction_files: only the first {MAX_LISTED} are read."));
    }
    all
}

/// At most `room` bytes of text, and whether there is more.
fn read(path: &Path, room: usize) -> std::io::Result<(String, bool)> {
    // UTF-16 with CRLF takes up to four bytes for each one that is kept.
    let bytes = document::read_head(path, 4 * room + 8)?;
    let text = encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n");
    Ok((head(&text, room).trim().to_owned(), text.len() > room))
}

fn listed(loaded: &Loaded) -> impl Iterator<Item = &str> {
    loaded.spec.context.instruction_files.iter().take(MAX_LISTED).map(String::as_str)
}

/// Each file once, in the order of the prompt.
pub(super) fn files(loaded: &Loaded, workspace: &Path, env: &Env) -> Vec<Exposed> {
    let unlisted = listed(loaded).next().is_none();
    let fallback = unlisted.then_some(CLAUDE);
    let main_file = |folder: &Path| {
        AGENTS.into_iter().chain(fallback).map(|name| folder.join(name)).find(|path| path.exists())
    };
    let user = [env.user_dir(), env.home().map(|home| home.join(".config/superqode"))];
    let user =
        user.into_iter().flatten().filter_map(|folder| Exposed::granted(&main_file(&folder)?));
    let project =
        folders(workspace).filter_map(|folder| Exposed::judge(&main_file(folder)?, folder));
    let named = listed(loaded)
        .chain(unlisted.then_some(OWN))
        .chain(loaded.spec.memory_file())
        .filter_map(|name| {
            Exposed::named(
                &expand_path(name, workspace, env.home()),
                workspace,
                loaded.origin.chooser,
            )
        });
    let mut files: Vec<Exposed> = Vec::new();
    for file in user.chain(project).chain(named) {
        if !files.iter().any(|earlier| earlier.real == file.real) {
            files.push(file);
        }
    }
    files
}

/// From the root of the git repository down to the workspace; outside git, the workspace alone.
fn folders(workspace: &Path) -> impl Iterator<Item = &Path> {
    let root = repository_root(workspace).unwrap_or(workspace);
    let within = workspace.ancestors().take_while(|folder| folder.starts_with(root));
    within.collect::<Vec<_>>().into_iter().rev()
}
