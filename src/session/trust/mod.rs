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
use crate::spec::{Chooser, Loaded, Runtime, Spec};

/// One harness in one workspace, judged.
#[derive(Clone)]
pub struct Review {
    loaded: Loaded,
    /// The spec less every item. `None` once there is nothing to wait for.
    declined: Option<Spec>,
    items: Vec<String>,
    granted: Vec<String>,
    /// The lists that a yes would store.
    unanswered: Vec<Vec<String>>,
    workspace: PathBuf,
    store: TrustStore,
    unstored: bool,
    /// The loader's, and why earlier answers could not be read.
    pub warnings: Vec<String>,
}

/// `workspace` has its links resolved.
pub fn review(loaded: &Loaded, workspace: &Path, env: &Env) -> Review {
    review_copy(loaded, workspace, workspace, env)
}

/// The repository's items stand or fall together, and are asked about anew in a copy. An item that
/// lets a program of the user's loose in the project has an answer of its own, which a copy keeps.
pub(super) fn review_copy(loaded: &Loaded, workspace: &Path, original: &Path, env: &Env) -> Review {
    let (loaded, mut applied, items) = withdraw_repositorys(loaded, workspace, env);
    let (store, mut warnings) = (TrustStore::new(env), loaded.warnings.clone());
    let (mut granted, mut unanswered) = (Vec::new(), Vec::new());
    let is_settled = items.is_empty()
        || store.trusts(workspace, &items).unwrap_or_else(|error| {
            warnings.push(format!("Earlier answers about trust cannot be read: {error}."));
            false
        });
    match is_settled {
        true => (applied, granted) = (loaded.spec.clone(), items),
        false => unanswered.push(items),
    }
    let mut waits = |item: String| {
        let has_yes = store.trusts(original, std::slice::from_ref(&item)).unwrap_or(false);
        if has_yes {
            granted.push(item)
        } else {
            unanswered.push(vec![item])
        }
        !has_yes
    };
    if external::unknown_settings(&loaded.spec, workspace, env).is_some_and(&mut waits) {
        applied.runtime.backend = Runtime::default().backend;
    }
    for (id, item) in launchers::reaching(applied.mcp_servers().iter(), &loaded, workspace, env) {
        if waits(item) {
            applied.runtime.config.mcp_servers.remove(&id);
        }
    }
    let declined = (!unanswered.is_empty()).then_some(applied);
    let items = if declined.is_some() { unanswered.concat() } else { granted.clone() };
    let workspace = workspace.into();
    Review {
        loaded,
        declined,
        items,
        granted,
        unanswered,
        workspace,
        store,
        unstored: false,
        warnings,
    }
}

/// The harness with every MCP server, its spec less the items, and the items.
fn withdraw_repositorys(
    loaded: &Loaded,
    workspace: &Path,
    env: &Env,
) -> (Loaded, Spec, Vec<String>) {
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
    (loaded, declined, items)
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
    /// Those that have a yes, also while others wait.
    pub fn granted(&self) -> &[String] {
        &self.granted
    }

    /// What waits for a yes, one line each. If nothing does, what has one.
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
        let mut lists = self.grant().into_iter();
        let stored = lists.try_for_each(|items| self.store.trust(&self.workspace, &items));
        stored.inspect_err(|_| self.unstored = true)
    }

    /// Gives the lists that waited.
    fn grant(&mut self) -> Vec<Vec<String>> {
        self.declined = None;
        self.granted.extend(self.unanswered.concat());
        std::mem::take(&mut self.unanswered)
    }

    /// A yes that could not be stored lasts as long as the session in which it was given.
    pub(super) fn after(mut self, earlier: &Self) -> Self {
        if earlier.unstored && earlier.items == self.items {
            self.grant();
            self.unstored = true;
        }
        self
    }

    /// A link that was made after the review is no part of what was agreed to.
    pub(super) fn permits(&self, file: &Exposed) -> bool {
        file.item.as_ref().is_none_or(|item| self.granted.contains(item))
    }
}
