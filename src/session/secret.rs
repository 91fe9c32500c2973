//! Finding credentials that somebody wrote into a spec, a command line or an address.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::config::{self, Env, Secrets};

const HIDDEN: &str = "***";
const SCHEME: &str = "(?i:(?:bearer|basic|token) +)?";

/// Forms that only a credential has.
static ISSUED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?-u)\b(?:sk-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|AIza|hf_|npm_)[\w-]*[0-9][\w-]{12,}",
        r"|\bAKIA[A-Z0-9]{16}|\beyJ[\w-]{10,}\.eyJ[\w.-]*|PRIVATE KEY-----|://[\w.%+-]*:([!#%-.0-;=?A-z|~]+)@",
    ))
});
static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        "(?i)(?:key|token|secret|pass(?:word|wd|phrase)?|pwd|auth(?:orization)?|credentials?|cookie",
        "|signature|[-_]pat|[-_]pw|api[-_]?keys)[-_]?[0-9]*$",
    ))
});
/// `--name `, `name=` or `name: `, also as `{:?}` writes a list or a map.
static NAMED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?<name>[A-Za-z0-9_-]+)(?:(?<gap>(?:",)?\s+)|\\*["']?(?:=|: ?))"#));
/// In quotes, in escaped quotes, or up to where a shell or a query would end it.
static VALUE: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        (r#"""#, r#"(?:[^"\\]|\\.)*"#),
        (r#"\\+""#, r#"[^"\\]*"#),
        ("'", "[^']*"),
        ("", r#"[^\s"'\\&;|]*"#),
    ];
    let forms = forms.map(|(quote, value)| format!("{quote}{SCHEME}({value})"));
    pattern(&format!("^(?:{})", forms.join("|")))
});
static NEXT_WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^ +[^\s"'\\-][^\s"'\\]*"#));
static MORE_COOKIES: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^(?:; ?[\w.-]+=[^\s"'\\;]*)+"#));
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(r"\$(?:\{{(?:env:|input:)?[\w-]+(?::[-?])?\}}|\w+|\(.*)|^{SCHEME}"))
});
static ADDRESS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"://(?:(?<user>[^\s"'/]*)@)?[^\s"'/?]*(?<rest>[^\s"']*)"#));

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a constant")
}

pub struct Detector(Secrets);

impl Detector {
    pub fn new(env: &Env) -> Self {
        Self(config::secrets(env))
    }

    /// For prose, in which words such as `token:` mean nothing.
    pub(super) fn in_text(&self, text: &str) -> bool {
        self.0.occur_in(text.as_bytes()) || ISSUED.is_match(text)
    }

    pub(super) fn in_command(&self, command: &str) -> bool {
        self.in_text(command) || assigned(command).next().is_some()
    }

    /// Also what merely looks random. For text that can be left out at little cost.
    pub(super) fn maybe_in(&self, command: &str) -> bool {
        self.in_command(command)
            || random_runs(command).chain(in_addresses(command)).next().is_some()
    }

    /// For a listing or a notice. Never for a question: a repository could pass the name of a
    /// program as `--token`, and so hide what would run.
    pub fn redact(&self, text: &str) -> String {
        self.hide(text, assigned(text))
    }

    /// For a program's own words, in which `key:` may go on with the name of a variable.
    pub(super) fn redact_prose(&self, text: &str) -> String {
        self.hide(text, assigned(text).filter(|value| is_random(&text[value.clone()])))
    }

    fn hide(&self, text: &str, values: impl Iterator<Item = Range<usize>>) -> String {
        let issued = ISSUED.captures_iter(text).map(|found| innermost(&found));
        let mut secrets: Vec<_> = issued.chain(values).chain(in_addresses(text)).collect();
        secrets.sort_by_key(|secret| secret.start);
        let (mut shown, mut from) = (String::new(), 0);
        for secret in secrets {
            if let Some(between) = text.get(from..secret.start) {
                shown.extend([between, HIDDEN]);
            }
            from = from.max(secret.end);
        }
        self.0.mask(&(shown + &text[from..])).into_owned()
    }
}

/// The last group that took part, or else the whole match.
fn innermost(found: &Captures) -> Range<usize> {
    found.iter().flatten().last().map_or(0..0, |group| group.range())
}

/// The `x` of `--token x`, `API_KEY=x`, `Authorization: Bearer x` and `-u user:x`.
fn assigned(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut passed = 0;
    NAMED.captures_iter(text).filter_map(move |found| {
        let (name, lead) = (&found["name"], found.get(0)?);
        let (before, rest) = (&text[..lead.start()], &text[lead.end()..]);
        let start = rest.trim_start_matches(['\\', '"', '\'']);
        let takes_value = match found.name("gap") {
            Some(_) => name.starts_with('-') && !start.starts_with('-'),
            // A port or an image's tag, as in `https://auth:8443`.
            None => !(before.ends_with('/') && lead.as_str().ends_with(':')),
        };
        let is_user = ["-u", "--user"].contains(&name);
        let is_secret = || {
            is_secret_name(name)
                || has_secret_word(name) && start.split(ends_run).next().is_some_and(is_random)
        };
        if lead.start() < passed || !takes_value || !(is_user || is_secret()) {
            return None;
        }
        let mut value = innermost(&VALUE.captures(rest)?);
        let more = match name.to_lowercase().as_str() {
            // The word so far is a scheme that we do not know.
            "authorization" if value.start == 0 && is_literal(&rest[value.clone()]) => {
                Some(&NEXT_WORD)
            }
            "cookie" => Some(&MORE_COOKIES),
            _ => None,
        };
        value.end += more.and_then(|it| it.find(&rest[value.end..])).map_or(0, |it| it.end());
        passed = lead.end() + value.end;
        let user = if is_user { rest[value.clone()].find(':')? + 1 } else { 0 };
        let value = lead.end() + value.start + user..passed;
        // A glob, or a placeholder.
        let is_pattern = text[value.clone()].starts_with(['*', '<']);
        (!is_pattern && is_literal(&text[value.clone()])).then_some(value)
    })
}

/// The user of each address, and what looks random in its path and query.
fn in_addresses(text: &str) -> impl Iterator<Item = Range<usize>> {
    ADDRESS.captures_iter(text).flat_map(|found| {
        let user = found.name("user").filter(|user| is_literal(user.as_str()));
        let runs = found.name("rest").into_iter().flat_map(|rest| {
            random_runs(rest.as_str())
                .map(move |run| rest.start() + run.start..rest.start() + run.end)
        });
        user.map(|user| user.range()).into_iter().chain(runs)
    })
}

fn random_runs(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    text.split_inclusive(ends_run).filter_map(move |piece| {
        let run = start..start + piece.trim_end_matches(ends_run).len();
        start += piece.len();
        is_random(&text[run.clone()]).then_some(run)
    })
}

fn ends_run(c: char) -> bool {
    !c.is_ascii_alphanumeric() && !"-_".contains(c)
}

fn is_random(run: &str) -> bool {
    let count = |is: fn(&u8) -> bool| run.bytes().filter(is).count();
    let is_uuid = run.len() == 36 && run.bytes().all(|b| b == b'-' || b.is_ascii_hexdigit());
    let mixes = count(u8::is_ascii_digit) >= 2 || count(u8::is_ascii_uppercase) >= 6;
    is_uuid || mixes && run.split(['-', '_']).any(|part| part.len() >= 16)
}

/// Whether any of a value is written out. `Bearer ${X}` and `$USER:$PASS` only name variables.
pub(super) fn is_literal(value: &str) -> bool {
    match value.contains('$') {
        true => REFERENCE.replace_all(value, "").contains(char::is_alphanumeric),
        false => !value.is_empty(),
    }
}

/// Whether a variable, a header or a key with this name holds a secret.
pub(super) fn is_secret_name(name: &str) -> bool {
    SECRET_NAME.is_match(name)
}

/// As in `TOKEN_FOR_CI`, and also in `TOKEN_FILE`.
pub(super) fn has_secret_word(name: &str) -> bool {
    name.split(['_', '-']).chain([name]).any(is_secret_name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_found_and_everyday_commands_are_not() {
        let detector = Detector(Secrets::new([], ["known-value-of-a-provider".to_owned()]));
        for text in [
            "x known-value-of-a-provider",
            "db postgres://app:hunter2@db/shop",
            "db --api-key abc",
            "db --api-key ${PREFIX}abc",
            "db --api-key ${KEY:-abc}",
            "PGPASSWORD=abc psql",
            "curl -H 'Authorization: Bearer abc' h",
            "curl -u me:abc h",
            "https://h/mcp?apiKey=abc",
            "https://abc@h/mcp",
            "https://h/s/Zm9vYmFyMTIzNDU2Nzg5MA/mcp",
            "https://h/123e4567-e89b-12d3-a456-426614174000",
        ] {
            assert!(detector.maybe_in(text), "{text}");
        }
        for text in [
            "npx -y @modelcontextprotocol/server-sequential-thinking@2025.7.1",
            "curl -H \"Authorization: Bearer $TOKEN\" h",
            "gh auth token",
            "db --token $(cat token) --password=${PW};ls",
            "db --token-file /run/token --no-auth --port 1",
            "npm run test:*",
            "git push --force*",
            "./secrets/**",
            "docker run -i -e GITHUB_TOKEN ghcr.io/github/github-mcp-server",
            "http://localhost:3000/mcp",
        ] {
            assert!(!detector.maybe_in(text), "{text}");
        }
    }

    #[test]
    fn redacting_hides_each_credential_and_nothing_else() {
        let detector = Detector(Secrets::new([], []));
        for hidden in [
            "db --no-auth --token § --api-key=§ -e PGPASSWORD=§ -u me:§;ls",
            r#"run ["db", "--token", "§ §", "--header", "Authorization: Bearer §", "--ro"]"#,
            r#"run ["sh", "-c", "db --password \"§ §\" --pwd '§ §' | tee 語"]"#,
            r#"with {"A": "b", "AUTH_URL": "https://auth:1/?v=1&key=§&w=2", "TOKEN": "§${X}"}"#,
            r#"with {"Authorization": "Bearer ${X}"} at "https://§:§@h/mcp""#,
        ] {
            let whole = ["§ §", "§:§", "§${X}"]
                .iter()
                .fold(hidden.to_owned(), |all, value| all.replace(value, "§"));
            assert_eq!(detector.redact(&hidden.replace('§', "abc")), whole.replace('§', HIDDEN));
        }
        let random =
            "x ghp_0123456789abcdefgh TOKEN_CI=Zm9vYmFyMTIzNDU2 http://h/Zm9vYmFyMTIzNDU2/a";
        assert_eq!(detector.redact(random), "x *** TOKEN_CI=*** http://h/***/a");
        let headers = "-H 'Authorization: ApiKey abc' -H Cookie: a=b; sid=abc --ro";
        assert_eq!(detector.redact(headers), "-H 'Authorization: ***' -H Cookie: *** --ro");
        let prose = "Missing API key: BRAVE_API_KEY is required; pass --api-key or set it";
        assert_eq!(detector.redact_prose(prose), prose);
        assert_eq!(detector.redact_prose("bad token: Zm9vYmFyMTIzNDU2"), "bad token: ***");
    }
}
