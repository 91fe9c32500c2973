//! Writing a new spec, and saying what it changes for sessions.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use crate::config::Env;
use crate::session::instructions;
use crate::session::trust::review;
use crate::spec::{self, Loaded, Search, Source, SpecError};

/// The sections in which a harness that is replaced may have held the agent back.
const GUARDING: [&str; 5] = ["flavor", "execution_policy", "checks", "hooks", "budget"];

/// Fails if something is there already.
pub fn create(path: &Path, bytes: &[u8]) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::File::create_new(path)?.write_all(bytes).inspect_err(|_| {
        // Half a spec may load, without the restrictions of its other half.
        fs::remove_file(path).ok();
    })
}

/// A repository's link must not choose where `file` goes: in `~/.superqode`, a spec is trusted.
pub fn check_folder(file: &Path, workspace: &Path) -> Result<(), String> {
    let path = workspace.join(file);
    let nearest = path.ancestors().skip(1).find(|part| part.symlink_metadata().is_ok());
    let real = nearest.and_then(|nearest| nearest.canonicalize().ok());
    match real.zip(workspace.canonicalize().ok()).is_some_and(|(real, root)| real.starts_with(root))
    {
        true => Ok(()),
        false => {
            Err(format!("{} was not written: a link leads outside the workspace.", file.display()))
        }
    }
}

/// What the author of a spec should know about it.
pub fn remarks(loaded: &Loaded, workspace: &Path, env: &Env) -> Vec<String> {
    let review = review(loaded, workspace, env);
    let asks = if review.is_trusted() { "" } else { ". The first prompt asks you to agree" };
    let lists = [
        list(&format!("It goes beyond the defaults{asks}"), &review.listed(env)),
        list("Not acted on", &loaded.spec.not_acted_on()),
        list("Warnings", &instructions::load(&review, env).warnings),
    ];
    lists.into_iter().chain([loaded.spec.refusal()]).flatten().collect()
}

/// Whether new sessions run `wanted`, which has its links resolved. `before` ran until now.
pub fn what_runs(
    wanted: &Source,
    before: Result<Loaded, SpecError>,
    search: &Search,
    workspace: &Path,
) -> String {
    let after = match spec::resolve(search, workspace) {
        Ok(after) => after,
        Err(error) => return format!("No session can start here yet: {error}"),
    };
    let now = shown(&after.origin.source, workspace);
    if !after.lineage.contains(wanted) {
        let how = match search.pinned {
            Some(_) => "SUPERQODE_ACP_SPEC or SUPERQODE_HARNESS comes first".to_owned(),
            None => format!("`superqode harness use {}` changes that", shown(wanted, workspace)),
        };
        return format!("Sessions here still run {now}; {how}.");
    }
    let changes = before.ok().filter(|it| it.origin.source.path().is_some()).and_then(|before| {
        let mut changes = before.spec.changes_to(&after.spec);
        changes.retain(|change| GUARDING.iter().any(|section| change.key.starts_with(section)));
        let old = shown(&before.origin.source, workspace);
        list(&format!("\nUntil now they ran {old}. These limits change"), &changes)
    });
    let changes = changes.unwrap_or_default();
    format!("Sessions here run {now}. `superqode harness explain` says what it may do.{changes}")
}

/// As one would type it in the workspace.
pub fn shown(source: &Source, workspace: &Path) -> String {
    let inside = source.path().and_then(|path| path.strip_prefix(workspace).ok());
    inside.map_or_else(|| source.to_string(), |path| path.display().to_string())
}

/// A heading and its items, if there are any.
pub fn list(heading: &str, items: &[impl ToString]) -> Option<String> {
    let lines = items.iter().map(|it| format!("\n  - {}", it.to_string().replace('\n', "\n    ")));
    (!items.is_empty()).then(|| format!("{heading}:{}", lines.collect::<String>()))
}
