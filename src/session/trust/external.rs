//! An external harness needs a yes. After a no, our own loop runs the rest of the spec.

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::config::Env;
use crate::harness::external::acp;
use crate::host::project::is_clone;
use crate::spec::agents::Source;
use crate::spec::{Backend, Credentials, Runtime, RuntimeConfig, Spec, document};

const MOST_DIGESTED_FILES: usize = 200;
const MOST_LISTED_FILES: usize = 50_000;

/// Names everything that decides what runs, and what is sent where. A backend that `is_users` own
/// choice needs a yes only for what the spec adds to it.
pub(super) fn withdraw(spec: &mut Spec, is_users: bool) -> Option<String> {
    let backend = spec.backend()?;
    let RuntimeConfig { agent, command, url, model, env, key_env, credentials, writable, .. } =
        &spec.runtime.config;
    let parts = [
        (!agent.is_empty()).then(|| format!(", the agent {agent:?}")),
        (!command.is_empty()).then(|| format!(", by running {command:?}")),
        (!url.is_empty()).then(|| format!(", at {url:?}")),
        (!env.is_empty()).then(|| format!(", with the variables {env:?}")),
        (!key_env.is_empty()).then(|| format!(", with the keys in {key_env:?}")),
        (!model.is_empty()).then(|| format!(", on the model {model:?}")),
        (*credentials == Credentials::Model && !backend.is_bridged())
            .then(|| ", with the key of your model".to_owned()),
        (!writable.is_empty()).then(|| format!(", free to write {writable:?}")),
    ];
    let parts: String = parts.into_iter().flatten().collect();
    if is_users && parts.is_empty() {
        return None;
    }
    spec.runtime.backend = Runtime::default().backend;
    Some(format!("Give the conversation to the external harness `{backend}`{parts} (runtime)"))
}

/// These peers have no switch that keeps them from acting on a project's own settings, whoever
/// chose them.
pub(super) fn withdraw_peer_settings(
    written: &Spec,
    spec: &mut Spec,
    workspace: &Path,
    env: &Env,
) -> Vec<String> {
    let items = peer_settings(written, workspace, env).unwrap_or_default();
    if !items.is_empty() {
        spec.runtime.backend = Runtime::default().backend;
    }
    items
}

fn peer_settings(spec: &Spec, workspace: &Path, env: &Env) -> Option<Vec<String>> {
    let within = |folders: &[&str], names: [&str; 3]| -> Vec<String> {
        folders.iter().flat_map(|folder| names.map(|name| format!("{folder}/{name}"))).collect()
    };
    let (peer, names) = match spec.backend()? {
        Backend::AntigravityCli => {
            let folders = [".agents", ".agent", "_agents", "_agent"];
            ("Antigravity".into(), within(&folders, ["hooks.json", "mcp_config.json", "plugins"]))
        }
        Backend::Prime => (
            "Prime Agent".into(),
            within(&[".prime/agent"], ["settings.json", "extensions", "skills"]),
        ),
        _ => {
            let agent = acp::named(spec, env).ok()?;
            (agent.name, agent.conduct.project_config?)
        }
    };
    let item = |path: &PathBuf| {
        format!("Let {peer} run the programs in {path:?} (sha256 {:.16})", digest(path))
    };
    Some(acp::project_files(&names, workspace, env).iter().map(item).collect())
}

/// One item that names no file, since the agent may keep its state among them. Any file of a clone
/// may be a stranger's settings for it, but whoever wrote out its command knows what that reads.
pub(super) fn unknown_settings(spec: &Spec, workspace: &Path, env: &Env) -> Option<String> {
    spec.backend().filter(|it| ![Backend::AntigravityCli, Backend::Prime].contains(it))?;
    let agent = acp::named(spec, env).ok().filter(|it| it.conduct.project_config.is_none())?;
    let is_listed = matches!(agent.source, Source::Bundled | Source::Registry);
    let may_have_any = is_listed && is_clone(workspace)
        || !acp::project_files(&agent.likely_project_config(), workspace, env).is_empty();
    let name = &agent.name;
    may_have_any.then(|| {
        format!(
            "Let {name} run whatever this project sets up for it. Which files it reads is not known"
        )
    })
}

/// Of a file, or of the files in a folder, so that a change asks again. Sizes and times stand in
/// for the bytes past the first files, and past a file's start. A folder too large to list asks
/// each time.
fn digest(path: &Path) -> String {
    let mut walk = ignore::WalkBuilder::new(path);
    let walk = walk.standard_filters(false).follow_links(true).sort_by_file_name(Ord::cmp).build();
    let mut digest = Sha256::new();
    for (count, file) in walk.flatten().enumerate() {
        if count == MOST_LISTED_FILES {
            return uuid::Uuid::new_v4().simple().to_string();
        }
        digest.update(file.path().as_os_str().as_encoded_bytes());
        let most = if count < MOST_DIGESTED_FILES { document::MAX_BYTES } else { 0 };
        let start = document::read_head(file.path(), most).unwrap_or_default();
        digest.update(&start);
        if start.len() == most {
            let about = file.metadata().ok().map(|it| (it.len(), it.modified().ok()));
            digest.update(format!("{about:?}"));
        }
    }
    format!("{:x}", digest.finalize())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_change_shows_behind_a_link_and_past_the_first_files_and_bytes() {
        let scratch = tempfile::tempdir().unwrap();
        let [folder, linked] = ["folder", "linked"].map(|name| scratch.path().join(name));
        [&folder, &linked].iter().for_each(|it| std::fs::create_dir(it).unwrap());
        std::os::unix::fs::symlink(&linked, folder.join("a")).unwrap();
        let names = (0..=MOST_DIGESTED_FILES).map(|n| format!("f{n:03}"));
        names.for_each(|name| std::fs::write(folder.join(name), "").unwrap());
        let long = " ".repeat(document::MAX_BYTES);
        std::fs::write(folder.join("f000"), &long).unwrap();
        for changed in [linked.join("hook"), folder.join("f200"), folder.join("f000")] {
            let before = digest(&folder);
            assert_eq!(digest(&folder), before);
            std::fs::write(changed, format!("{long}run")).unwrap();
            assert_ne!(digest(&folder), before);
        }
    }
}
