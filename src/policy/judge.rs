//! The policy, and its verdicts on files and MCP tools.

use std::path::{Path, PathBuf};

use super::rules::{PATH, Rule, Rules, Subject};
use super::{Concern, Grant, Verdict, is_secret_file};
use crate::event::CallInfo;
use crate::spec::{Ability, Category, Profile, RuleAction, Spec, mcp_spellings};

pub struct Policy {
    pub(super) spec: Spec,
    pub(super) profile: Profile,
    pub(super) rules: Rules,
}

/// A path, as the disk resolves it.
#[derive(Debug, Clone)]
pub struct Place {
    /// As it was written, which may be the name of a link.
    pub named: PathBuf,
    /// Absolute, with links resolved.
    pub path: PathBuf,
    pub standing: Standing,
    /// A change to it would change the agent's policy, or what git runs.
    pub is_policy: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Standing {
    /// In the workspace, at this relative path.
    Inside(PathBuf),
    /// Outside, but there for the agent to read: a skill, or saved output.
    Offered,
    /// `folder` is what an "Always allow" may open to reads.
    Outside { folder: Option<PathBuf> },
}

/// The reasons to ask so far, or the denial that ends the judging.
pub(super) type Judged = Result<Vec<Concern>, String>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Read,
    Write,
}

impl Place {
    pub fn is_secret(&self) -> bool {
        is_secret_file(&self.path) || is_secret_file(&self.named)
    }

    /// Relative if it is in the workspace.
    pub(super) fn shown(&self) -> String {
        match &self.standing {
            Standing::Inside(relative) => relative.to_string_lossy().into_owned(),
            _ => self.path.to_string_lossy().into_owned(),
        }
    }

    /// Every way in which a rule may name it.
    fn forms(&self) -> Vec<String> {
        let (shown, text) = (self.shown(), |path: &Path| path.to_string_lossy().into_owned());
        vec![format!("./{shown}"), shown, text(&self.path), text(&self.named)]
    }
}

pub(super) fn denied(key: &str, what: &str) -> String {
    format!("Denied by {key}: {what}.")
}

impl Policy {
    pub fn new(spec: &Spec, profile: Profile) -> Self {
        Self { spec: spec.clone(), profile, rules: Rules::new(&spec.execution_policy) }
    }

    /// Whether "Always allow" answers outlast the session, and earlier ones count.
    pub fn remembers(&self) -> bool {
        self.profile != Profile::Careful
    }

    pub fn profile(&self) -> Profile {
        self.profile
    }

    pub fn read(&self, call: CallInfo<'_>, place: &Place) -> Verdict {
        self.conclude(self.file(call, place, Access::Read))
    }

    pub fn write(&self, call: CallInfo<'_>, place: &Place) -> Verdict {
        self.conclude(self.file(call, place, Access::Write))
    }

    /// A tool that acts on nothing outside the session; only a rule can stop it.
    pub fn plain(&self, call: CallInfo<'_>) -> Verdict {
        let subject = Subject { tool: call.tool, arguments: call.arguments, main: &[] };
        self.conclude(obey(self.rules.restriction(&subject, &[])))
    }

    /// A call of an external harness that may do anything.
    pub fn unknown(&self, call: CallInfo<'_>) -> Verdict {
        let judge = || {
            for ability in [Ability::Read, Ability::Write, Ability::Shell] {
                self.needs(ability, "nothing says what this call does")?;
            }
            let subject = Subject { tool: call.tool, arguments: call.arguments, main: &[] };
            let mut concerns = obey(self.rules.restriction(&subject, &[]))?;
            let allowed = self.rules.allowing(&subject, "").next().is_some();
            if !(allowed && self.heeds_allow_rules()) && self.profile != Profile::Yolo {
                concerns.push(Concern::once("The agent does not say what this changes.".into()));
            }
            Ok(concerns)
        };
        self.conclude(judge())
    }

    /// `tool` is the server's own name for it. `mentioned` are the arguments that look like paths.
    pub fn mcp(
        &self,
        call: CallInfo<'_>,
        server: &str,
        tool: &str,
        reads_only: bool,
        mentioned: &[Place],
    ) -> Verdict {
        let judge = || {
            self.unless_blocked(Category::Tools, "no tool may be called")?;
            let spellings = mcp_spellings(server, tool);
            let subject = |tool| Subject { tool, arguments: call.arguments, main: &[] };
            let names = spellings.iter().map(String::as_str).chain([call.tool]);
            let subjects: Vec<_> = names.map(subject).collect();
            // Each could also be a tool of another server, so they only restrict.
            let whole = [format!("mcp_{server}"), format!("mcp__{server}")];
            let whole = whole.each_ref().map(String::as_str).map(subject);
            let met = subjects.iter().filter_map(|it| self.rules.restriction(it, &[]));
            let met = met.chain(whole.iter().flat_map(|it| self.rules.naming(it)));
            let mut concerns = obey(met.max_by_key(|rule| rule.action))?;
            let allows = |it: &Subject| self.rules.allowing(it, "").next().is_some();
            let allowed = self.heeds_allow_rules() && subjects.iter().any(allows);
            if !reads_only && !allowed && self.profile != Profile::Yolo {
                let reason = "This MCP tool may change things, and it runs outside the sandbox.";
                let grant = Some(Grant::Mcp(format!("{server}/{tool}")));
                concerns.push(Concern { reason: reason.into(), grant });
            }
            let access = if reads_only { Access::Read } else { Access::Write };
            for place in mentioned {
                concerns.extend(self.reach(place, access)?);
            }
            Ok(concerns)
        };
        self.conclude(judge())
    }

    /// Whether a search can meet a file whose text it must not show.
    pub fn conceals_anything(&self) -> bool {
        self.conceals_secrets() || self.rules.restricting("read_file").next().is_some()
    }

    /// Whether a search must not show the text of this file.
    pub fn conceals(&self, place: &Place) -> bool {
        self.conceals_secrets() && place.is_secret() || self.read_rule(place).is_some()
    }

    pub fn conceals_secrets(&self) -> bool {
        self.profile != Profile::Yolo || self.spec.blocks(Category::CredentialAccess)
    }

    /// A rule that keeps `read_file` from a path keeps other readers from it too. One for every
    /// path is about the tool, not about a file.
    fn read_rule(&self, place: &Place) -> Option<&Rule> {
        self.rules.guarding("read_file", PATH, || place.forms())
    }

    fn file(&self, call: CallInfo<'_>, place: &Place, access: Access) -> Judged {
        match access {
            Access::Read => self.needs(Ability::Read, "files cannot be read")?,
            Access::Write => self.needs(Ability::Write, "files cannot be changed")?,
        }
        let subject = Subject { tool: call.tool, arguments: call.arguments, main: PATH };
        let mut concerns = obey(self.rules.restriction(&subject, &place.forms()))?;
        let (shown, absolute) = (place.shown(), place.path.to_string_lossy());
        let allowing =
            self.rules.allowing(&subject, &shown).chain(self.rules.allowing(&subject, &absolute));
        let allowing: Vec<_> = allowing.filter(|_| self.heeds_allow_rules()).collect();
        // Only a rule that spells out a folder outside the workspace opens it.
        let opened = allowing.iter().any(|rule| rule.pattern.starts_with('/'));
        let place = match place.standing {
            Standing::Outside { .. } | Standing::Offered if opened => {
                &Place { standing: Standing::Inside(place.path.clone()), ..place.clone() }
            }
            _ => place,
        };
        concerns.extend(self.reach(place, access)?);
        if access == Access::Write {
            concerns.extend(self.changing_policy(place));
            if allowing.is_empty() && !matches!(self.profile, Profile::Sandboxed | Profile::Yolo) {
                concerns.push(Concern {
                    reason: "It changes a file.".into(),
                    grant: Some(Grant::Edits),
                });
            }
        }
        Ok(concerns)
    }

    /// What there is to say against touching this path at all.
    pub(super) fn reach(&self, place: &Place, access: Access) -> Judged {
        let shown = place.shown();
        let mut concerns = obey(self.read_rule(place))?;
        if place.is_secret() {
            self.unless_blocked(Category::CredentialAccess, &format!("{shown} is a secret file"))?;
        }
        if self.profile == Profile::Yolo {
            return Ok(concerns);
        }
        if place.is_secret() {
            concerns.push(Concern::once(format!("{shown} may hold secrets.")));
        }
        let folder = match (&place.standing, access) {
            (Standing::Inside(_), _) | (Standing::Offered, Access::Read) => return Ok(concerns),
            (Standing::Outside { folder }, Access::Read) => folder.clone(),
            (_, Access::Write) => None,
        };
        let reason = format!("{shown} is outside the workspace.");
        concerns.push(Concern { reason, grant: folder.map(Grant::Reads) });
        Ok(concerns)
    }

    pub(super) fn changing_policy(&self, place: &Place) -> Option<Concern> {
        let reason = format!("{} controls what the agent or git may run.", place.shown());
        (place.is_policy && self.profile != Profile::Yolo).then(|| Concern::once(reason))
    }

    pub(super) fn needs(&self, ability: Ability, otherwise: &str) -> Result<(), String> {
        self.spec.denial(ability).map_or(Ok(()), |key| Err(denied(&key, otherwise)))
    }

    pub(super) fn unless_blocked(&self, category: Category, what: &str) -> Result<(), String> {
        match self.spec.blocks(category) {
            true => Err(denied(&format!("execution_policy.blocked_categories: {category}"), what)),
            false => Ok(()),
        }
    }

    /// A profile that denies is a deny, and a deny beats an allow.
    pub(super) fn heeds_allow_rules(&self) -> bool {
        !matches!(self.profile, Profile::Deny | Profile::Plan)
    }

    pub(super) fn conclude(&self, judged: Judged) -> Verdict {
        match judged {
            Err(denial) => Verdict::Deny(denial),
            Ok(concerns) => match concerns.first() {
                None => Verdict::Pass,
                Some(_) if self.heeds_allow_rules() => Verdict::Ask(concerns),
                Some(Concern { reason, .. }) => Verdict::Deny(format!(
                    "Denied by approval_profile: {}, which allows only reading. {reason}",
                    self.profile
                )),
            },
        }
    }
}

pub(super) fn obey(rule: Option<&Rule>) -> Judged {
    match rule {
        None => Ok(Vec::new()),
        Some(rule) if rule.action == RuleAction::Deny => {
            Err(denied(&rule.key, "it matches this call"))
        }
        Some(rule) => Ok(vec![Concern::once(format!("It matches {}.", rule.key))]),
    }
}
