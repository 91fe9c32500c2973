//! The specs of an eval.

use std::path::Path;

use super::boundary::Boundary;
use super::{EvalError, digest};
use crate::config::Env;
use crate::measure::words::distinct;
use crate::session::trust::review;
use crate::spec::{self, Chooser, Loaded, Search};

pub struct Contender {
    /// Unlike any other's.
    pub name: String,
    /// `template:NAME` or an absolute path, so that no file in a workspace can stand in for it.
    pub reference: String,
    pub loaded: Loaded,
    /// What the user has agreed to, where the spec is the repository's choice.
    trusted: Vec<String>,
}

impl Contender {
    /// Those that the user names, and then those that only the task file does.
    pub(super) fn all(
        named: &[String],
        in_task_file: &[String],
        boundary: &Boundary,
        env: &Env,
    ) -> Result<Vec<Self>, EvalError> {
        let (project, mut all) = (&boundary.working_dir, Vec::<Loaded>::new());
        for reference in named {
            all.push(spec::resolve(&search(reference, env), project)?);
        }
        for written in in_task_file {
            let beside = boundary.beside_tasks.join(written);
            let reference = beside.to_str().filter(|_| beside.is_file()).unwrap_or(written);
            let mut loaded = spec::resolve(&search(reference, env), project)?;
            loaded.attribute_to_repository();
            if !all.iter().any(|known| {
                known.lineage.first() == loaded.lineage.first() && known.spec == loaded.spec
            }) {
                all.push(loaded);
            }
        }
        if all.is_empty() {
            return Err(EvalError(
                "Name a spec with --spec, and each other one with --variant.".into(),
            ));
        }
        let names = distinct(all.iter().map(|loaded| name_among(loaded, &all)));
        all.into_iter()
            .zip(names)
            .map(|(loaded, name)| Self::new(name, loaded, project, env))
            .collect()
    }

    fn new(name: String, loaded: Loaded, project: &Path, env: &Env) -> Result<Self, EvalError> {
        let reference = loaded.reference.clone();
        if let Some(refusal) = loaded.spec.refusal() {
            return Err(EvalError(format!("{reference}: {refusal}")));
        }
        let review = review(&loaded, project, env);
        let trusted = review.granted().to_vec();
        let contender = Self { name, reference, loaded, trusted };
        contender.check_trust(&contender.loaded, project, env)?;
        Ok(contender)
    }

    pub(super) fn search(&self, env: &Env) -> Search {
        search(&self.reference, env)
    }

    pub(super) fn digest(&self) -> String {
        digest(&self.loaded.spec)
    }

    /// A session reads its spec afresh, and an edit would mix two harnesses under one name. And
    /// the spec's paths start at the workspace, so they can lead elsewhere from each one.
    pub(super) fn check_in(&self, workspace: &Path, env: &Env) -> Result<(), EvalError> {
        if spec::resolve(&self.search(env), workspace)?.spec != self.loaded.spec {
            return Err(EvalError(format!("{} was changed during the eval.", self.reference)));
        }
        // Where its prompts come from has been judged. Seen from a copy, they are all foreign.
        let mut loaded = self.loaded.clone();
        for agent in &mut loaded.spec.agents {
            (agent.system_prompt, agent.role) = Default::default();
        }
        self.check_trust(&loaded, workspace, env)
    }

    /// A trial takes the spec as the user's own. It is measured whole or not at all: less its
    /// untrusted parts, it would be another one.
    fn check_trust(&self, loaded: &Loaded, workspace: &Path, env: &Env) -> Result<(), EvalError> {
        let mut as_own = loaded.clone();
        as_own.origin.chooser = Chooser::User;
        let (as_own, as_it_is) = (review(&as_own, workspace, env), review(loaded, workspace, env));
        let is_new = |item: &String| !as_own.items().contains(item) && !self.trusted.contains(item);
        let items = as_it_is.items().iter().zip(as_it_is.listed(env));
        let new = items.filter(|(item, _)| is_new(item)).map(|(_, shown)| format!("\n  - {shown}"));
        match (new.collect::<String>(), &self.reference) {
            (none, _) if none.is_empty() => Ok(()),
            (new, spec) => Err(EvalError(format!(
                "The spec {spec} is the repository's choice, and asks to:{new}\n\
                 If you trust it, name it yourself: --variant {spec}"
            ))),
        }
    }
}

pub(super) fn search(reference: &str, env: &Env) -> Search {
    Search { pinned: Some(reference.into()), home: env.home().map(Into::into), ..Search::default() }
}

/// A copy of a spec often keeps its name. Then their files tell them apart.
fn name_among(loaded: &Loaded, all: &[Loaded]) -> String {
    let is_namesake = |other: &Loaded| {
        other.spec.name == loaded.spec.name && other.origin.source != loaded.origin.source
    };
    let file = loaded.origin.source.path().and_then(Path::file_name);
    match file.filter(|_| all.iter().any(is_namesake)) {
        Some(file) => format!("{} ({})", loaded.spec.name, file.display()),
        None => loaded.spec.name.clone(),
    }
}
