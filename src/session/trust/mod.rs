//! What a repository asks for beyond the defaults, and whether the user has agreed to it.

mod agents;
mod external;
mod launchers;
mod servers;
mod settings;

use std::path::{Path, PathBuf};

use super::exposure::Exposed;
use super::secret::Detector;
use super::{instructions, library};
use crate::config::{Env, TrustError, TrustStore};
use crate::spec::{Chooser, Loaded, Spec};

/// One harness in one workspace, judged.
#[derive(Clone)]
pub struct Review {
    loaded: Loaded,
    /// The spec less every item. `None` once there is nothing to wait for.
    declined: Option<Spec>,
    items: Vec<String>,
    workspace: PathBuf,
    store: TrustStore,
    unstored: bool,
    /// The loader's, and why earlier answers could not be read.
    pub warnings: Vec<String>,
}

/// `workspace` has its links resolved.
pub fn review(loaded: &Loaded, workspace: &Path, env: &Env) -> Review {
    let (mut loaded, mut declined) = (loaded.clone(), loaded.spec.clone());
    let chooser = loaded.origin.chooser;
    let mut items = Vec::new();
    if chooser == Chooser::Repository {
        items.extend(external::withdraw(&mut declined, loaded.users_runtime.is_some()));
        items.extend(settings::withdraw_policy(&mut declined));
        items.extend(settings::withdraw_models(&mut declined, env));
        items.extend(agents::withdraw_models(&mut declined, env));
        items.extend(agents::withdraw_commands(&mut declined));
        items.extend(withdraw_foreign_prompt(&loaded, &mut declined, workspace));
    }
    items.extend(external::withdraw_peer_settings(&loaded.spec, &mut declined, workspace, env));
    items.extend(settings::withdraw_worktree(&mut declined, workspace));
    items.extend(servers::merge(&mut loaded, &mut declined, workspace, env));
    items.extend(settings::withdraw_storage(&mut declined, workspace, chooser, env));
    let files =
        [instructions::files(&loaded, workspace, env), library::files(&loaded, workspace, env)];
    items.extend(files.into_iter().flatten().filter_map(|file| file.item));

    let store = TrustStore::new(env);
    let mut warnings = loaded.warnings.clone();
    let settled = items.is_empty()
        || store.trusts(workspace, &items).unwrap_or_else(|error| {
            warnings.push(format!("Earlier answers about trust cannot be read: {error}."));
            false
        });
    let declined = (!settled).then_some(declined);
    Review {
        loaded,
        declined,
        items,
        workspace: workspace.into(),
        store,
        unstored: false,
        warnings,
    }
}

/// What a switch from one harness to another allows that neither the first nor the defaults do.
pub fn loosens(from: &Spec, to: &Spec) -> Vec<String> {
    let already = settings::withdraw_policy(&mut from.clone());
    let mut items = settings::withdraw_policy(&mut to.clone());
    items.retain(|item| !already.contains(item));
    items
}

/// A parent or a link can make the prompt come from a file that is not the repository's.
fn withdraw_foreign_prompt(loaded: &Loaded, spec: &mut Spec, workspace: &Path) -> Option<String> {
    spec.agents.iter().find(|agent| !(agent.system_prompt.is_empty() && agent.role.is_empty()))?;
    let file = Exposed::judge(loaded.place("agents")?.source.path()?, workspace)?;
    file.item.as_ref()?;
    for agent in &mut spec.agents {
        (agent.system_prompt, agent.role) = Default::default();
    }
    Some(format!(
        "Show the model the prompt in {:?}, which is not part of the repository",
        file.real
    ))
}

impl Review {
    /// Everything that needs a yes, one line each, whether or not it has one.
    pub fn items(&self) -> &[String] {
        &self.items
    }

    /// The items without their credentials, for wherever no answer is asked for.
    pub fn listed(&self, env: &Env) -> Vec<String> {
        let detector = Detector::new(env);
        self.items.iter().map(|item| detector.redact(item)).collect()
    }

    /// True also where nothing needs a yes.
    pub fn is_trusted(&self) -> bool {
        self.declined.is_none()
    }

    /// The spec that applies now: whole if trusted, else without the items.
    pub fn spec(&self) -> &Spec {
        self.declined.as_ref().unwrap_or(&self.loaded.spec)
    }

    /// The user named an external harness, and it may not start here. No other must answer for it.
    pub fn withholds_users_harness(&self) -> bool {
        (self.loaded.origin.chooser == Chooser::User || self.loaded.users_runtime.is_some())
            && self.loaded.spec.backend() != self.spec().backend()
    }

    pub fn loaded(&self) -> &Loaded {
        &self.loaded
    }

    pub fn workspace(&self) -> &Path {
        &self.workspace
    }

    /// Records a yes. It holds for this review even if it cannot be stored.
    pub fn accept(&mut self) -> Result<(), TrustError> {
        if self.declined.take().is_none() {
            return Ok(());
        }
        self.store.trust(&self.workspace, &self.items).inspect_err(|_| self.unstored = true)
    }

    /// A yes that could not be stored lasts as long as the session in which it was given.
    pub(super) fn after(mut self, earlier: &Self) -> Self {
        if earlier.unstored && earlier.items == self.items {
            (self.declined, self.unstored) = (None, true);
        }
        self
    }

    /// A link that was made after the review is no part of what was agreed to.
    pub(super) fn permits(&self, file: &Exposed) -> bool {
        file.item.as_ref().is_none_or(|item| self.is_trusted() && self.items.contains(item))
    }
}
