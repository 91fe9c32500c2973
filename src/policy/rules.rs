//! `permission_rules`, `allow_patterns` and `deny_patterns`, ready to match.

use regex::Regex;
use serde_json::{Map, Value};

use crate::spec::{
    ExecutionPolicy, RuleAction, restricted_like, safe_name, split_pattern, tool_names,
};

pub struct Rules(Vec<Rule>);

pub struct Rule {
    pub action: RuleAction,
    /// Where it is written, and what it says.
    pub key: String,
    pub pattern: String,
    /// What `tool` was made from.
    name: String,
    tool: Option<Regex>,
    argument: Option<String>,
    value: Option<Regex>,
}

/// A call as rules see it.
pub struct Subject<'a> {
    pub tool: &'a str,
    pub arguments: &'a Map<String, Value>,
    /// The argument that says what the call acts on, under each name that specs give it.
    pub main: &'static [&'static str],
}

pub const PATH: &[&str] = &["path", "file_path", "file"];
pub const COMMAND: &[&str] = &["command", "cmd"];

impl Rules {
    pub fn new(policy: &ExecutionPolicy) -> Self {
        let globs = policy.permission_rules.iter().enumerate().map(|(n, rule)| Rule {
            action: rule.action,
            key: format!(
                "execution_policy.permission_rules[{n}] ({} `{}`)",
                rule.action, rule.pattern
            ),
            pattern: rule.pattern.clone(),
            name: rule.tool.trim().to_lowercase(),
            tool: tool_glob(&rule.tool, rule.action),
            argument: rule.argument.clone().filter(|name| !name.is_empty()),
            value: glob(&rule.pattern),
        });
        let allowed = policy.config.allow_patterns.iter().map(|p| expression(RuleAction::Allow, p));
        let denied = policy.config.deny_patterns.iter().map(|p| expression(RuleAction::Deny, p));
        Self(globs.chain(allowed).chain(denied).collect())
    }

    /// The rules that ask or deny, for this tool.
    pub fn restricting<'a>(&'a self, tool: &'a str) -> impl Iterator<Item = &'a Rule> {
        self.0.iter().filter(move |rule| rule.action != RuleAction::Allow && rule.is_for(tool))
    }

    /// The strictest rule that asks or denies. `forms` are other ways to write the main argument.
    pub fn restriction<'a>(&'a self, subject: &Subject<'a>, forms: &[String]) -> Option<&'a Rule> {
        let meets = |rule: &&Rule| {
            rule.is_about(subject.main) && forms.iter().any(|form| rule.matches(form))
                || rule.meets_argument(subject)
        };
        self.restricting(subject.tool).filter(meets).max_by_key(|rule| rule.action)
    }

    /// The rules that ask or deny, and spell out the subject's name: no glob reaches it.
    pub fn naming<'a>(&'a self, subject: &'a Subject<'a>) -> impl Iterator<Item = &'a Rule> {
        let name = safe_name(&subject.tool.to_lowercase());
        self.0.iter().filter(move |rule| {
            rule.action != RuleAction::Allow
                && safe_glob(&rule.name) == name
                && rule.meets_argument(subject)
        })
    }

    /// The strictest rule that singles out this value of the tool's main argument.
    pub fn guarding<'a>(
        &'a self,
        tool: &'a str,
        main: &[&str],
        forms: impl Fn() -> Vec<String>,
    ) -> Option<&'a Rule> {
        let rules = self.restricting(tool).filter(|rule| rule.is_about(main) && !rule.is_blanket());
        let rules = rules.filter(|rule| forms().iter().any(|form| rule.matches(form)));
        rules.max_by_key(|rule| rule.action)
    }

    /// The rules that allow the call when its main argument is `value`. What the model wrote is not
    /// tried, since `docs/../src` is not under `docs`, and a file's content says nothing of its path.
    pub fn allowing<'a>(
        &'a self,
        subject: &'a Subject<'a>,
        value: &'a str,
    ) -> impl Iterator<Item = &'a Rule> {
        self.0.iter().filter(move |rule| {
            rule.action == RuleAction::Allow
                && rule.is_for(subject.tool)
                && match !subject.main.is_empty() && rule.is_about(subject.main) {
                    true => rule.matches(value),
                    false => rule.meets_argument(subject),
                }
        })
    }
}

impl Rule {
    pub fn is_blanket(&self) -> bool {
        matches!(self.pattern.as_str(), "*" | ".*")
    }

    fn is_for(&self, tool: &str) -> bool {
        let further = restricted_like(tool).iter().filter(|_| self.action != RuleAction::Allow);
        let mut names = tool_names(tool).iter().chain(further).copied().chain([tool]);
        let spelt = |name: &str| match self.action {
            RuleAction::Allow => name.to_lowercase(),
            _ => safe_name(&name.to_lowercase()),
        };
        names.any(|name| self.test(self.tool.as_ref(), &spelt(name)))
    }

    fn is_about(&self, main: &[&str]) -> bool {
        self.argument.as_deref().is_none_or(|name| main.contains(&name))
    }

    fn matches(&self, value: &str) -> bool {
        self.test(self.value.as_ref(), value)
    }

    /// A pattern too large to compile allows nothing and restricts everything.
    fn test(&self, regex: Option<&Regex>, text: &str) -> bool {
        regex.map_or(self.action != RuleAction::Allow, |regex| regex.is_match(text))
    }

    fn meets_argument(&self, subject: &Subject<'_>) -> bool {
        let is_meant = |name: &str| self.argument.as_deref().is_none_or(|meant| meant == name);
        self.argument.is_none() && self.is_blanket()
            || subject.arguments.iter().any(|(name, value)| match value {
                _ if !is_meant(name) => false,
                Value::String(text) => self.matches(text),
                other => self.matches(&other.to_string()),
            })
    }
}

/// An expression that allows must match from the start; one that denies, anywhere.
fn expression(action: RuleAction, written: &str) -> Rule {
    let (tool, pattern) = split_pattern(written);
    let start = if action == RuleAction::Allow { "^" } else { "" };
    Rule {
        action,
        key: format!("execution_policy.config.{action}_patterns (`{written}`)"),
        pattern: pattern.to_owned(),
        name: tool.unwrap_or("*").to_lowercase(),
        tool: tool_glob(tool.unwrap_or("*"), action),
        argument: None,
        value: Regex::new(&format!("{start}(?:{pattern})")).ok(),
    }
}

/// `mcp__SERVER` stands for all of that server's tools, as it does in Claude Code. A restriction is
/// matched in safe characters, since another agent may tell us no more of a name than that.
fn tool_glob(written: &str, action: RuleAction) -> Option<Regex> {
    let tool = written.trim().to_lowercase();
    let is_server = tool.strip_prefix("mcp__").is_some_and(|name| !name.contains("__"));
    let tool = if is_server { tool + "__*" } else { tool };
    glob(&if action == RuleAction::Allow { tool } else { safe_glob(&tool) })
}

fn safe_glob(pattern: &str) -> String {
    let safe = |c: char| if "*?[!]".contains(c) { c.into() } else { safe_name(&c.to_string()) };
    pattern.chars().map(safe).collect()
}

/// As `fnmatch` reads it: `*` crosses everything, and braces and backslashes are text.
fn glob(pattern: &str) -> Option<Regex> {
    let mut regex = String::from("(?s)^");
    let mut rest = pattern;
    while let Some(next) = rest.chars().next() {
        rest = &rest[next.len_utf8()..];
        match (next, rest.split_once(']').filter(|(set, _)| !matches!(*set, "" | "!"))) {
            ('*', _) => regex.push_str(".*"),
            ('?', _) => regex.push('.'),
            ('[', Some((set, after))) => {
                let (not, set) = set.strip_prefix('!').map_or(("", set), |set| ("^", set));
                regex.push_str(&format!("[{not}{}]", regex::escape(set).replace("\\-", "-")));
                rest = after;
            }
            _ => regex.push_str(&regex::escape(&next.to_string())),
        }
    }
    Regex::new(&(regex + "$")).ok()
}

#[cfg(test)]
mod tests {
    use super::glob;

    #[test]
    fn globs_read_as_fnmatch_reads_them() {
        let cases = [
            ("git log*", "git log -1\n/x", true),
            ("git log*", "x git log", false),
            ("*.env", "a/b.env", true),
            ("*.env", "a/benv", false),
            ("f?[0-9][!x]", "f語1y", true),
            ("f?[0-9][!x]", "fa1x", false),
            ("{a,b}[ \\", "{a,b}[ \\", true),
        ];
        for (pattern, text, matches) in cases {
            assert_eq!(glob(pattern).unwrap().is_match(text), matches, "{pattern} on {text}");
        }
    }
}
