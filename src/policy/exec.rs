//! The verdict on a command, and the confinement that it runs in.

use std::path::PathBuf;

use super::command::{Analysis, Nature, Step, Use};
use super::judge::{Access, Judged, denied, obey};
use super::rules::{COMMAND, Subject};
use super::{Commands, Concern, Confinement, Grant, Isolation, Place, Policy, Verdict, Wants};
use crate::event::CallInfo;
use crate::event::text::one_line;
use crate::spec::{Ability, Category, Profile, SandboxMode};

/// A longer command is unlikely to come again, and would clutter the user's trust file.
const LONGEST_REMEMBERED: usize = 500;

/// What the disk says about a command.
#[derive(Debug, Default)]
pub struct Findings {
    pub places: Vec<(Place, Use)>,
    /// Files that a search would read and must not show.
    pub concealed: Vec<PathBuf>,
    /// Our own folder of sessions, if a search would run into it. Its logs match every search,
    /// since they hold the command.
    pub sessions: Option<PathBuf>,
    /// Why what looks read-only may not be.
    pub doubt: Option<String>,
    /// It removes the workspace or a git folder, or restores a file.
    pub discards: bool,
}

pub struct Invocation<'a> {
    pub call: CallInfo<'a>,
    pub command: &'a str,
    pub analysis: &'a Analysis,
    pub findings: &'a Findings,
    pub wants: Wants,
    pub isolation: &'a Isolation,
}

impl Invocation<'_> {
    pub fn is_read_only(&self) -> bool {
        self.analysis.is_read_only() && self.findings.doubt.is_none()
    }

    /// Whether the sandbox keeps the concealed files from it. Where other steps run too, they may
    /// need those files.
    pub fn hides(&self, confinement: Confinement) -> bool {
        self.is_read_only() && confinement != Confinement::Unconfined
    }

    fn subject(&self) -> Subject<'_> {
        Subject { tool: self.call.tool, arguments: self.call.arguments, main: COMMAND }
    }

    /// The steps that are not provably read-only.
    fn acting(&self) -> impl Iterator<Item = &Step> {
        let proven = |step: &Step| step.nature == Nature::ReadOnly && self.findings.doubt.is_none();
        self.analysis.steps.iter().filter(move |step| !proven(step))
    }

    /// What an "Always allow" for these steps would name: their prefixes, else the whole command.
    fn scopes<'s>(&self, steps: impl Iterator<Item = &'s Step>) -> Vec<Option<Commands>> {
        let prefixes: Option<Vec<_>> = steps.map(|step| step.prefix.clone()).collect();
        match prefixes.filter(|prefixes| !prefixes.is_empty() && self.analysis.opaque.is_none()) {
            Some(prefixes) => prefixes.into_iter().map(Commands::Starting).map(Some).collect(),
            None if self.command.len() > LONGEST_REMEMBERED => vec![None],
            None => vec![Some(Commands::Exactly(self.command.to_owned()))],
        }
    }
}

impl Policy {
    /// Whether any command can run in the sandbox, so that it is worth probing for one.
    pub fn uses_sandbox(&self) -> bool {
        self.spec.execution_policy.sandbox != SandboxMode::Unconfined
            || self.sandbox_needed_by().is_some()
    }

    /// The confinement holds only once the verdict is a pass, or the person has said yes.
    pub fn exec(&self, run: &Invocation<'_>) -> (Verdict, Confinement) {
        let confinement = self.confinement(run);
        (self.conclude(self.judge(run, confinement)), confinement)
    }

    /// The setting that only the sandbox can enforce.
    pub(super) fn sandbox_needed_by(&self) -> Option<String> {
        let mode = self.spec.execution_policy.sandbox;
        let required = self.requires_sandbox();
        let offline = self.spec.blocks(Category::Network);
        (self.spec.denial(Ability::Write))
            .or_else(|| required.then(|| format!("execution_policy.sandbox: {mode}")))
            .or_else(|| offline.then(|| "execution_policy.blocked_categories: network".into()))
    }

    pub(super) fn network_is_open(&self) -> bool {
        let unconfined = self.spec.execution_policy.sandbox == SandboxMode::Unconfined;
        self.spec.allows(Ability::Network) || unconfined && !self.spec.blocks(Category::Network)
    }

    fn confinement(&self, run: &Invocation<'_>) -> Confinement {
        let missing = *run.isolation != Isolation::Available;
        if !self.uses_sandbox() || missing || run.wants.outside_sandbox {
            return Confinement::Unconfined;
        }
        Confinement::Sandboxed {
            network: run.wants.network || self.network_is_open() && !run.is_read_only(),
            workspace_writable: self.spec.allows(Ability::Write) && !run.is_read_only(),
        }
    }

    fn judge(&self, run: &Invocation<'_>, confinement: Confinement) -> Judged {
        self.needs(Ability::Shell, "commands cannot be run")?;
        let mut concerns = obey(self.rules.restriction(&run.subject(), &run.analysis.lines))?;
        self.check_categories(run)?;
        self.check_allowed_commands(run)?;
        concerns.extend(self.leaving_sandbox(run)?);
        concerns.extend(self.touching(run, confinement)?);
        if (run.analysis.discards || run.findings.discards) && self.profile != Profile::Yolo {
            concerns.push(Concern::once("It can discard commits or uncommitted work.".into()));
        }
        concerns.extend(self.running(run, confinement));
        Ok(concerns)
    }

    fn check_categories(&self, run: &Invocation<'_>) -> Result<(), String> {
        let discards = run.analysis.discards || run.findings.discards;
        let implied = [
            Some(Category::Filesystem),
            discards.then_some(Category::Destructive),
            run.wants.network.then_some(Category::Network),
        ];
        let mut all = run.analysis.categories.iter().copied().chain(implied.into_iter().flatten());
        all.try_for_each(|category| self.unless_blocked(category, "this command is of that kind"))
    }

    fn check_allowed_commands(&self, run: &Invocation<'_>) -> Result<(), String> {
        let allowed = &self.spec.execution_policy.allowed_commands;
        let is_listed = |step: &&Step| {
            allowed.iter().any(|prefix| {
                let prefix: Vec<_> = prefix.split_whitespace().map(String::from).collect();
                !prefix.is_empty() && step.words.starts_with(&prefix)
            })
        };
        let what = match (run.acting().find(|step| !is_listed(step)), run.analysis.opaque) {
            _ if allowed.is_empty() => return Ok(()),
            (_, Some(why)) => format!("this command cannot be checked, since {why}"),
            (Some(step), None) => format!("`{}` is not listed", one_line(&step.source, 80)),
            (None, None) => return Ok(()),
        };
        let what =
            format!("{what}. Besides read-only commands, only these run: {}", allowed.join(", "));
        Err(denied("execution_policy.allowed_commands", &what))
    }

    /// Only a person widens the sandbox, whatever the profile or a rule says.
    fn leaving_sandbox(&self, run: &Invocation<'_>) -> Judged {
        let (what, reason) = match run.isolation {
            _ if !self.uses_sandbox() => return Ok(Vec::new()),
            Isolation::Missing(_) if run.is_read_only() && !self.requires_sandbox() => {
                return Ok(Vec::new());
            }
            Isolation::Missing(why) => (
                format!("that needs a sandbox, and this machine has none ({why})"),
                "This machine has no sandbox, so it runs with all your rights.",
            ),
            _ if run.wants.outside_sandbox => (
                "no command may run outside the sandbox".to_owned(),
                "It asks to run outside the sandbox, with all your rights.",
            ),
            _ if run.wants.network && !self.network_is_open() => {
                let concern = |scope: Option<Commands>| Concern {
                    reason: "It asks for the network. Its limits on files stay.".into(),
                    grant: scope.map(Grant::RunWithNetwork),
                };
                return Ok(run.scopes(run.acting()).into_iter().map(concern).collect());
            }
            _ => return Ok(Vec::new()),
        };
        match self.sandbox_needed_by() {
            Some(key) => Err(denied(&key, &what)),
            None => Ok(vec![Concern::once(reason.into())]),
        }
    }

    fn requires_sandbox(&self) -> bool {
        matches!(self.spec.execution_policy.sandbox, SandboxMode::Container | SandboxMode::Remote)
    }

    fn touching(&self, run: &Invocation<'_>, confinement: Confinement) -> Judged {
        let mut concerns = Vec::new();
        for (place, how) in &run.findings.places {
            let (access, may_change) = match how {
                Use::Named | Use::Searched(_) => (Access::Read, false),
                Use::Mentioned if run.is_read_only() => (Access::Read, false),
                // The sandbox keeps policy files read-only, so a mere mention needs no question.
                Use::Mentioned => (Access::Write, confinement == Confinement::Unconfined),
                Use::Written | Use::Removed | Use::Restored => (Access::Write, true),
            };
            if access == Access::Read {
                self.needs(Ability::Read, "files cannot be read")?;
            }
            concerns.extend(self.reach(place, access)?);
            concerns.extend(self.changing_policy(place).filter(|_| may_change));
        }
        if let Some(file) = run.findings.concealed.first().filter(|_| !run.hides(confinement)) {
            let what = format!("It would search {}, which may hold secrets", file.display());
            self.unless_blocked(Category::CredentialAccess, &what)?;
            concerns.push(Concern::once(format!("{what}. The grep tool skips such files.")));
        }
        Ok(concerns)
    }

    /// The profile's own say, less what a rule allows.
    fn running(&self, run: &Invocation<'_>, confinement: Confinement) -> Vec<Concern> {
        let policy = &self.spec.execution_policy;
        let restricts = self.rules.restricting(run.call.tool).next().is_some()
            || !policy.blocked_categories.is_empty();
        let ask = |reason: String, scopes: Vec<Option<Commands>>| {
            let concern = |scope: Option<Commands>| Concern {
                reason: reason.clone(),
                grant: scope.map(Grant::Run),
            };
            scopes.into_iter().map(concern).collect::<Vec<_>>()
        };
        match (run.analysis.opaque, self.profile) {
            (_, Profile::Yolo) if !restricts => return Vec::new(),
            (Some(why), _) => {
                return ask(
                    format!("It cannot be checked, since {why}."),
                    run.scopes(run.acting()),
                );
            }
            (None, Profile::Yolo) => return Vec::new(),
            (None, Profile::Sandboxed) if confinement != Confinement::Unconfined => {
                return Vec::new();
            }
            (None, _) => {}
        }
        let needs_yes = |step: &&Step| !self.rule_allows(run, step);
        let mut concerns = match run.acting().find(needs_yes) {
            Some(step) => {
                let unproven =
                    format!("`{}` is not provably read-only.", one_line(&step.source, 80));
                let doubt = run.findings.doubt.clone().filter(|_| step.nature == Nature::ReadOnly);
                ask(doubt.unwrap_or(unproven), run.scopes(run.acting().filter(needs_yes)))
            }
            None => Vec::new(),
        };
        let unallowed = run.analysis.steps.iter().any(|step| needs_yes(&step));
        if self.profile == Profile::Careful && run.acting().next().is_none() && unallowed {
            let reason = "The careful profile asks before every command.";
            concerns.extend(ask(reason.into(), vec![Some(Commands::ReadOnly)]));
        }
        concerns
    }

    /// A rule for `git log*` is about that program, not about a file that its output overwrites.
    fn rule_allows(&self, run: &Invocation<'_>, step: &Step) -> bool {
        let (subject, words) = (run.subject(), step.words.join(" "));
        let mut as_written = self.rules.allowing(&subject, &step.source);
        self.heeds_allow_rules()
            && match step.nature {
                Nature::ReadOnly | Nature::Plain => {
                    as_written.chain(self.rules.allowing(&subject, &words)).next().is_some()
                }
                Nature::Redirected => {
                    as_written.any(|rule| rule.is_blanket() || rule.pattern.contains('>'))
                }
                Nature::Intricate => {
                    as_written.any(|rule| rule.is_blanket() || rule.pattern == step.source)
                }
            }
    }
}
