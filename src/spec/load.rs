//! From a file or a template to a checked spec: inherit, merge, type.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::check::check;
use super::decode::{UnknownKey, decode};
use super::document::read_text;
use super::error::{Place, Source, SpecError};
use super::node::{Kind, Node};
use super::{Spec, mcp, templates};
use crate::event::text::{did_you_mean, one_line};

const MAX_PARENTS: usize = 16;
pub(super) const MAX_WARNINGS: usize = 50;
const POLICY: &str = "execution_policy";

/// Section, alias, name. Renamed in each file, so that a child overrides its parent under either.
pub(super) const ALIASES: &[(&[&str], &str, &str)] = &[
    (&[], "extends", "inherits"),
    (&["runtime"], "fallbacks", "fallback_backends"),
    (&["runtime", "config"], "mcp", "mcp_servers"),
    (&["model_policy"], "fallback", "fallbacks"),
    (&["model_policy", "config"], "reasoning_effort", "reasoning"),
    (&["model_policy", "config"], "system_prompt_level", "system_level"),
    (&["workflow", "config"], "retries", "max_retries"),
    (&["workflow", "config", "failure_policy"], "retries", "max_retries"),
];

/// Anywhere but under `execution_policy`, one of these is a restriction that would be lost.
const POLICY_KEYS: &[&str] = &[
    POLICY,
    "sandbox",
    "approval_profile",
    "allow_read",
    "allow_write",
    "allow_shell",
    "allow_network",
    "allowed_commands",
    "blocked_categories",
    "permission_rules",
];

/// Files that lie beside specs and may have a `name` too, by the key that gives each away.
const OTHER_KINDS: &[(&str, &str)] = &[
    ("executor", "an Omnigent agent"),
    ("superqode", "project configuration"),
    ("tasks", "a list of eval tasks"),
];

#[derive(Clone, Debug)]
pub struct Loaded {
    pub spec: Spec,
    pub origin: Origin,
    /// Each starts with its file and line.
    pub warnings: Vec<String>,
    /// The spec itself and then its parents, with links resolved.
    pub lineage: Vec<Source>,
    /// What loads it again, as the value of `--spec`.
    pub reference: String,
    /// The backend that the user put in the place of the spec's own.
    pub users_runtime: Option<&'static str>,
    written: Arc<Node>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub source: Source,
    pub chooser: Chooser,
}

/// Who is behind a spec, which decides whether it needs trust.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chooser {
    User,
    Repository,
}

impl Loaded {
    pub(super) fn from_file(
        path: &Path,
        chooser: Chooser,
        home: Option<&Path>,
    ) -> Result<Self, SpecError> {
        Self::from_node(parse_file(path)?, chooser, home)
    }

    /// A spec as it will load once a repository has it at `path`.
    pub fn from_text(text: &str, path: &Path, home: Option<&Path>) -> Result<Self, SpecError> {
        Self::from_node(Node::parse(text, &Source::File(path.into()))?, Chooser::Repository, home)
    }

    pub(super) fn from_node(
        node: Node,
        chooser: Chooser,
        home: Option<&Path>,
    ) -> Result<Self, SpecError> {
        let origin = Origin { source: node.place.source.clone(), chooser };
        let mut loader = Loader { home, lineage: Vec::new(), warnings: Vec::new() };
        let written = loader.merged(node)?;
        let (spec, unknown) = typed(&written)?;
        let unknown = unknown.iter().map(UnknownKey::warning);
        let warnings = loader.warnings.into_iter().chain(unknown).take(MAX_WARNINGS).collect();
        let (reference, lineage) = (origin.source.to_string(), loader.lineage);
        Ok(Self {
            spec,
            origin,
            warnings,
            lineage,
            reference,
            users_runtime: None,
            written: Arc::new(written),
        })
    }

    /// It takes effect with the next [`Self::overlaid`].
    pub(super) fn forget(&mut self, section: &[&str], key: &str) {
        Arc::make_mut(&mut self.written).remove(section, key);
    }

    pub(super) fn overlaid(mut self, change: Node) -> Result<Self, SpecError> {
        Arc::make_mut(&mut self.written).overlay(change);
        self.spec = typed(&self.written)?.0;
        Ok(self)
    }

    /// For a harness that a repository's file named, whoever wrote the spec.
    pub fn attribute_to_repository(&mut self) {
        (self.origin.chooser, self.users_runtime) = (Chooser::Repository, None);
    }

    /// The files that the spec was built from.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.lineage.iter().filter_map(Source::path)
    }

    /// Where a dotted key was set. `None`: it has its default.
    pub fn place(&self, key: &str) -> Option<&Place> {
        self.written.get(key).map(|node| &node.place)
    }
}

fn typed(written: &Node) -> Result<(Spec, Vec<UnknownKey>), SpecError> {
    let (mut spec, unknown) = decode::<Spec>(written)?;
    if let Some(fault) = unknown.iter().find_map(lost_restriction) {
        return Err(fault);
    }
    check(&spec, written)?;
    spec.settle_external(written);
    Ok((spec, unknown))
}

pub(super) fn parse_file(path: &Path) -> Result<Node, SpecError> {
    Node::parse(&read_text(path)?, &Source::File(path.into()))
}

/// Why a file is no spec at all.
pub(super) fn other_kind(node: &Node) -> Option<SpecError> {
    let own = ["inherits", "extends", "harness", "model_policy", POLICY];
    let (marker, kind) = OTHER_KINDS.iter().find_map(|(key, kind)| Some((node.get(key)?, kind)))?;
    let fault = marker.place.fault(format!("this file is {kind}, not a harness spec"));
    own.iter().all(|key| node.get(key).is_none()).then_some(fault)
}

/// `path`, from `folder`, with a leading `~` as the home folder.
pub fn expand_path(path: &str, folder: &Path, home: Option<&Path>) -> PathBuf {
    match (Path::new(path).strip_prefix("~"), home) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    }
}

struct Loader<'a> {
    home: Option<&'a Path>,
    /// The files and templates from the child up to the one being read.
    lineage: Vec<Source>,
    warnings: Vec<String>,
}

impl Loader<'_> {
    fn merged(&mut self, node: Node) -> Result<Node, SpecError> {
        self.lineage.push(identity(&node.place.source));
        let mut node = self.normalised(node)?;
        let Some(inherits) = node.take("inherits") else { return Ok(node) };
        let parent = self.parent(&inherits)?;
        if self.lineage.contains(&identity(&parent.place.source)) {
            let cause = format!("inherits: a cycle, since {} leads back here", parent.place.source);
            return Err(inherits.place.fault(cause));
        }
        if self.lineage.len() > MAX_PARENTS {
            return Err(inherits.place.fault(format!("inherits: more than {MAX_PARENTS} parents")));
        }
        let mut merged = self.merged(parent)?;
        merged.overlay(node);
        Ok(merged)
    }

    /// One file's spec, out of its `harness:` wrapper and with each key once, under its own name.
    fn normalised(&mut self, mut node: Node) -> Result<Node, SpecError> {
        other_kind(&node).map_or(Ok(()), Err)?;
        if node.get("harness").is_some_and(|inner| matches!(inner.kind, Kind::Map(_))) {
            if let Some(outside) = POLICY_KEYS.iter().find_map(|key| node.get(key)) {
                return Err(outside.place.fault("this belongs under `harness:`"));
            }
            node = node.get("harness").cloned().unwrap_or(node);
        }
        let refuse = |cause: &str| Err(node.place.fault(cause));
        match node.kind {
            Kind::Map(_) => {}
            Kind::Null => return refuse("the spec is empty; start it with `inherits: coding`"),
            _ => return refuse("a spec is `key: value` lines, such as `inherits: coding`"),
        }
        for (section, alias, name) in ALIASES {
            node.rename(section, alias, name);
        }
        let mut repeats = Vec::new();
        node.drop_repeats("", &mut repeats);
        for (key, place) in repeats {
            if key.starts_with(POLICY) {
                return Err(place.fault(format!("`{key}` is set again further down")));
            }
            self.warnings.push(format!("{place}: `{key}` is set again further down, which wins"));
        }
        if let Some(Node { kind: Kind::Map(servers), .. }) =
            node.get_mut("runtime.config.mcp_servers")
        {
            servers.iter_mut().try_for_each(|(_, entry)| mcp::respell(entry))?;
        }
        if let Some(Node { kind: Kind::Map(policy), .. }) = node.get(POLICY)
            && let Some((key, blank)) =
                policy.iter().find(|(_, node)| matches!(node.kind, Kind::Null))
        {
            return Err(blank
                .place
                .fault(format!("`{POLICY}.{}` has no value", one_line(key, 80))));
        }
        Ok(node)
    }

    fn parent(&self, inherits: &Node) -> Result<Node, SpecError> {
        let fault = |cause: String| inherits.place.fault(format!("inherits: {cause}"));
        let name = inherits.text().ok_or_else(|| fault("name one file or template".into()))?;
        if let Some(name) = name.strip_prefix("template:") {
            return templates::parse(name).map_err(|error| fault(error.to_string()));
        }
        let folder = inherits.place.source.path().and_then(Path::parent);
        match folder.map(|folder| expand_path(name, folder, self.home)) {
            Some(path) if path.is_file() => parse_file(&path),
            _ if templates::exists(name) => templates::parse(name),
            _ => {
                let hint = did_you_mean(name, templates::names());
                Err(fault(format!(
                    "`{}` is neither a file nor a template.{hint}",
                    one_line(name, 200)
                )))
            }
        }
    }
}

fn identity(source: &Source) -> Source {
    let real = source.path().and_then(|path| fs::canonicalize(path).ok());
    real.map_or_else(|| source.clone(), |path| Source::File(path.into()))
}

/// An unknown key that is, or was meant to be, part of the policy.
fn lost_restriction(key: &UnknownKey) -> Option<SpecError> {
    let misspelt =
        || key.name.len() < 40 && strsim::levenshtein(&key.name.to_lowercase(), POLICY) <= 3;
    let cause = if key.section.starts_with(POLICY) || (key.section.is_empty() && misspelt()) {
        key.describe()
    } else if key.name == POLICY {
        format!("`{POLICY}` belongs at the top level")
    } else if POLICY_KEYS.contains(&key.name.as_str()) {
        format!("`{}` belongs under `{POLICY}`", key.name)
    } else {
        return None;
    };
    Some(key.place.fault(cause))
}
