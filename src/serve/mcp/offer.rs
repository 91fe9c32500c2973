//! Which harnesses a client may pick. It is a program, so its choice grants nothing.

use std::ffi::OsStr;

use super::Harnesses;
use crate::event::text::{did_you_mean, one_line};
use crate::session::external::Setting;
use crate::session::trust::{loosens, review};
use crate::spec::{self, Ability, Loaded, RuleAction, Search, Source, Spec, SpecError};

/// The default comes first.
type Offer = Vec<Loaded>;

impl Harnesses {
    /// Also why each spec that is left out did not load.
    fn offer(&self) -> Result<(Offer, Vec<SpecError>), String> {
        let default = spec::resolve(&self.search, &self.workspace).map_err(|it| it.to_string())?;
        let in_force = review(&default, &self.workspace, &self.env);
        let (mut offer, mut broken) = (vec![default], Vec::new());
        for loaded in spec::every_harness(&self.search, &self.workspace) {
            match loaded {
                Err(error) => broken.push(error),
                Ok(loaded) if offer.iter().any(|it| is_named(it, &loaded.spec.name)) => {}
                // Somebody wrote each file. Nobody chose a template that allows more.
                Ok(loaded) if is_template(&loaded) => {
                    offer.extend(stays_within(in_force.spec(), &loaded.spec).then_some(loaded));
                }
                Ok(loaded) => offer.push(loaded),
            }
        }
        Ok((offer, broken))
    }

    /// By name, or by the path or the stem of its file. With the search that finds it again.
    pub(super) fn pick(&self, wanted: Option<&str>) -> Result<(Loaded, Search), String> {
        let (mut offer, broken) = self.offer()?;
        let Some(wanted) = wanted.map(str::trim).filter(|wanted| !wanted.is_empty()) else {
            return Ok((offer.swap_remove(0), self.search.clone()));
        };
        let path = self.workspace.join(wanted);
        let has_file = |loaded: &Loaded| {
            let file = loaded.origin.source.path();
            file.is_some_and(|file| file == path || file.file_stem() == Some(OsStr::new(wanted)))
        };
        let by_name = offer.iter().position(|it| is_named(it, wanted) && !is_template(it));
        let found = by_name
            .or_else(|| offer.iter().position(has_file))
            .or_else(|| offer.iter().position(|it| is_named(it, wanted)));
        let Some(found) = found else {
            let hint = did_you_mean(wanted, offer.iter().map(|it| it.spec.name.as_str()));
            let broken = broken.first().map(|error| format!(" One spec did not load: {error}"));
            let (wanted, broken) = (one_line(wanted, 80), broken.unwrap_or_default());
            return Err(format!("No harness `{wanted}` is on offer here.{hint}{broken}"));
        };
        let loaded = offer.swap_remove(found);
        let picked = (found > 0).then(|| loaded.spec.name.clone());
        let search = Search { picked, ..self.search.clone() };
        // A file must not get another harness run by taking a name such as `a2a:URL`.
        match spec::resolve(&search, &self.workspace) {
            Ok(again) if again.spec == loaded.spec => Ok((loaded, search)),
            _ => Err(format!("The name of {} stands for another harness.", loaded.origin.source)),
        }
    }

    pub(super) fn list(&self) -> Result<String, String> {
        let (offer, broken) = self.offer()?;
        let line = |(n, Loaded { spec, .. }): (usize, &Loaded)| {
            let mark = if n == 0 { " (default)" } else { "" };
            format!("{}{mark}: {}", one_line(&spec.name, 80), one_line(&spec.description, 200))
        };
        let broken = broken.iter().map(|error| format!("Did not load: {error}"));
        Ok(offer.iter().enumerate().map(line).chain(broken).collect::<Vec<_>>().join("\n"))
    }

    /// As it would run now, which is without what the user has not trusted.
    pub(super) fn describe(&self, wanted: Option<&str>) -> Result<String, String> {
        let (loaded, _) = self.pick(wanted)?;
        let review = review(&loaded, &self.workspace, &self.env);
        let (spec, policy) = (review.spec(), &review.spec().execution_policy);
        let may = |ability| if spec.allows(ability) { "yes" } else { "no" };
        let mut lines = vec![
            format!("name: {}", spec.name),
            format!("description: {}", one_line(&spec.description, 500)),
            format!("source: {}", loaded.origin.source),
            format!("runtime: {}", spec.runtime.backend),
            format!("workflow: {}", spec.workflow_mode()),
            format!("approval profile: {}", policy.approval_profile),
            format!("sandbox: {}", policy.sandbox),
            format!("write: {}", may(Ability::Write)),
            format!("shell: {}", may(Ability::Shell)),
        ];
        lines.extend(spec.model_policy.primary.iter().map(|model| format!("model: {model}")));
        lines.extend(spec.is_native().then(|| format!("tools: {}", spec.tools().join(", "))));
        let at = Setting { spec, env: &self.env, workspace: &self.workspace };
        lines.extend(at.route().and_then(|route| route.facts(&at)).map(|facts| facts.reach()));
        lines.extend(spec.refusal());
        if !review.is_trusted() {
            lines.push("Not applied until the user runs `superqode trust`:".into());
            lines.extend(review.listed(&self.env).iter().map(|item| format!("- {item}")));
        }
        Ok(crate::config::secrets(&self.env).mask(&lines.join("\n")).into_owned())
    }
}

/// No template has another spec's rules, so beside those each would be a way around them.
fn stays_within(default: &Spec, template: &Spec) -> bool {
    let policy = &default.execution_policy;
    let has_rules = policy.permission_rules.iter().any(|rule| rule.action != RuleAction::Allow)
        || !policy.config.deny_patterns.is_empty()
        || !policy.allowed_commands.is_empty()
        || !policy.blocked_categories.is_empty()
        || default.active_hooks().next().is_some();
    let mut abilities = [Ability::Read, Ability::Write, Ability::Shell].into_iter();
    !has_rules
        && abilities.all(|it| default.allows(it) || !template.allows(it))
        && template.execution_policy.approval_profile.latitude()
            <= policy.approval_profile.latitude()
        && loosens(default, template).is_empty()
}

fn is_named(loaded: &Loaded, name: &str) -> bool {
    loaded.spec.name.eq_ignore_ascii_case(name)
}

fn is_template(loaded: &Loaded) -> bool {
    matches!(loaded.origin.source, Source::Template(_) | Source::Runtime(_))
}
