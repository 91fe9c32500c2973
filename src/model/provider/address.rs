//! Where a provider is: a variable, else its entry.

use std::fmt;
use std::net::Ipv6Addr;

use url::Url;

use super::{Kind, Provider, SetupError};
use crate::config::Env;
use crate::net::is_loopback;

/// What people paste after a base URL.
const ENDPOINTS: [&str; 4] = ["/chat/completions", "/responses", "/messages", "/api/chat"];

/// A provider's base, without the path of any API.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    root: Url,
    /// The variable that gave it.
    pub variable: Option<String>,
}

impl Address {
    pub fn at(&self, path: &str) -> Url {
        let mut url = self.root.clone();
        url.set_path(&format!("{}{path}", self.root.path().trim_end_matches('/')));
        url
    }

    /// The address without this end of its path.
    pub fn less(&self, end: &str) -> Self {
        let mut shorter = self.clone();
        let path = self.root.path().trim_end_matches('/');
        shorter.root.set_path(path.strip_suffix(end).unwrap_or(path));
        shorter
    }

    pub fn host(&self) -> &str {
        self.root.host_str().unwrap_or_default()
    }

    pub fn is_this_machine(&self) -> bool {
        is_loopback(&self.root)
    }
}

/// Leaves out the password and the query, which may be keys.
impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origin = self.root.origin().ascii_serialization();
        write!(f, "{origin}{}", self.root.path().trim_end_matches('/'))
    }
}

impl Provider {
    pub fn address(&self, env: &Env) -> Result<Address, SetupError> {
        let set = self.address_variable(env).and_then(|name| Some((name, env.get(name)?)));
        let text = match (set, &self.base_url) {
            (Some((_, text)), _) => text.to_owned(),
            (None, Some(template)) => self.expand(template, env)?,
            (None, None) => return Err(self.lacks(&self.base_url_env.join(" or "))),
        };
        let variable = set.map(|(name, _)| name.clone());
        let origin = variable.clone().unwrap_or_else(|| format!("providers.{}.base_url", self.id));
        let root = self.parse(&text).ok_or_else(|| {
            SetupError::Invalid(format!("{origin} is not an http:// or https:// address."))
        })?;
        let mut address = Address { root, variable };
        // `/openai/v1` may be given whole or as `/openai`.
        let first_segment = self.path.rsplit_once('/').map_or("", |(start, _)| start);
        for end in ENDPOINTS.into_iter().chain([self.path.as_str(), first_segment]) {
            address = address.less(end);
        }
        if self.metered_hosts.iter().any(|host| host == address.host()) {
            return Err(SetupError::Invalid(format!(
                "{origin} names {}, which bills by the token. {} never uses it.",
                address.host(),
                self.id
            )));
        }
        Ok(address)
    }

    /// The variable that says where it is, if one is set.
    pub fn address_variable(&self, env: &Env) -> Option<&String> {
        self.base_url_env.iter().find(|name| env.get(name).is_some())
    }

    /// Where else to look, when no variable says where the server is.
    pub fn other_address(&self, usual: &Address) -> Option<Address> {
        let mut other = usual.clone();
        other.root.set_port(Some(self.other_port?)).ok()?;
        (usual.variable.is_none() && usual.is_this_machine()).then_some(other)
    }

    fn lacks(&self, variables: &str) -> SetupError {
        let entry = format!("providers.{}.base_url in ~/.superqode/config.json", self.id);
        let places = if variables.is_empty() { entry } else { format!("{variables}, or {entry}") };
        SetupError::NotReady(format!("{} has no address. Set {places}.", self.id))
    }

    fn expand(&self, template: &str, env: &Env) -> Result<String, SetupError> {
        let (mut text, mut rest) = (String::new(), template);
        while let Some((before, after)) = rest.split_once("${") {
            let Some((inside, after)) = after.split_once('}') else { break };
            let (names, default) =
                inside.split_once(":-").map_or((inside, None), |(names, to)| (names, Some(to)));
            let names: Vec<_> = names.split('|').collect();
            let value = env.first(&names).or(default).map(str::trim);
            let value = value.ok_or_else(|| self.lacks(&names.join(" or ")))?;
            if !value.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c)) {
                let names = names.join(" or ");
                return Err(SetupError::Invalid(format!("{names} must be a plain name.")));
            }
            text.extend([before, value]);
            rest = after;
        }
        // Vertex's global location is the one without a prefix on the host.
        Ok((text + rest).replace("//global-aiplatform.", "//aiplatform."))
    }

    /// Reads an address as Ollama reads `OLLAMA_HOST`: only a bare host gets the usual port.
    fn parse(&self, text: &str) -> Option<Url> {
        let text = text.trim().trim_matches(['"', '\'']).trim();
        let mut url = match text.contains("://") {
            true => Url::parse(text).ok()?,
            false if self.kind != Kind::Local || text == "ollama.com" => {
                Url::parse(&format!("https://{text}")).ok()?
            }
            false => self.parse_bare(text)?,
        };
        // These are what a server listens on, and no client can connect to them everywhere.
        match url.host_str()? {
            "0.0.0.0" => url.set_host(Some("127.0.0.1")).ok()?,
            "[::]" => url.set_host(Some("[::1]")).ok()?,
            _ => {}
        }
        matches!(url.scheme(), "http" | "https").then_some(url)
    }

    fn parse_bare(&self, text: &str) -> Option<Url> {
        let (host, path) = text.split_at(text.find('/').unwrap_or(text.len()));
        let host = match host.parse::<Ipv6Addr>() {
            Ok(address) => format!("[{address}]"),
            Err(_) if host.starts_with(':') || host.is_empty() => format!("127.0.0.1{host}"),
            Err(_) => host.to_owned(),
        };
        let mut url = Url::parse(&format!("http://{host}{path}")).ok()?;
        if host.ends_with(']') || !host.contains(':') {
            let usual = self.base_url.as_deref().and_then(|usual| Url::parse(usual).ok());
            url.set_port(usual.and_then(|usual| usual.port())).ok()?;
        }
        Some(url)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::provider::Providers;

    fn api(id: &str, variables: &[(&str, &str)]) -> Result<String, SetupError> {
        let env = Env::of(variables);
        let providers = Providers::load(&env).unwrap();
        let provider = providers.get(id).unwrap();
        Ok(provider.address(&env)?.at(provider.surface(None).path).to_string())
    }

    #[test]
    fn ollama_host_is_read_as_ollama_reads_it() {
        for (typed, meant) in [
            ("https://h:443", "https://h"),
            ("https://h", "https://h"),
            ("http://h", "http://h"),
            ("h", "http://h:11434"),
            ("h:80", "http://h"),
            ("h:11434", "http://h:11434"),
            ("http://h:11434/", "http://h:11434"),
            ("HTTP://H:11434/v1/", "http://h:11434"),
            (" \"h:1234\"\r", "http://h:1234"),
            (":1234", "http://127.0.0.1:1234"),
            ("0.0.0.0", "http://127.0.0.1:11434"),
            ("::", "http://[::1]:11434"),
            ("::1", "http://[::1]:11434"),
            ("[::1]", "http://[::1]:11434"),
            ("[::1]:1234", "http://[::1]:1234"),
            ("https://h/prefix", "https://h/prefix"),
            ("h/prefix", "http://h:11434/prefix"),
            ("ollama.com", "https://ollama.com"),
            ("", "http://127.0.0.1:11434"),
        ] {
            assert_eq!(api("ollama", &[("OLLAMA_HOST", typed)]), Ok(format!("{meant}/v1")));
        }
        for typed in ["ftp://h", "h:port", "http://", "a b"] {
            let error = api("ollama", &[("OLLAMA_HOST", typed)]).unwrap_err().to_string();
            assert!(error.starts_with("OLLAMA_HOST is not"), "{typed}: {error}");
        }
    }

    #[test]
    fn a_base_may_come_with_or_without_its_path() {
        for typed in ["https://r.test", "r.test/openai/", "https://r.test/openai/v1/responses"] {
            let url = api("azure", &[("AZURE_OPENAI_ENDPOINT", typed)]);
            assert_eq!(url.unwrap(), "https://r.test/openai/v1");
        }
    }

    #[test]
    fn variables_fill_a_cloud_address_and_cannot_move_it() {
        let path = |location| format!("v1/projects/p/locations/{location}/publishers/google");
        let global = api("vertex", &[("GOOGLE_CLOUD_PROJECT", "p")]);
        assert_eq!(global, Ok(format!("https://aiplatform.googleapis.com/{}", path("global"))));
        let regional = api("vertex", &[("VERTEX_PROJECT", "p"), ("VERTEX_LOCATION", "us")]);
        assert_eq!(regional, Ok(format!("https://us-aiplatform.googleapis.com/{}", path("us"))));
        assert!(api("vertex", &[]).unwrap_err().to_string().contains("VERTEX_PROJECT"));
        let bedrock = |region| api("bedrock", &[("AWS_REGION", region)]);
        assert_eq!(bedrock("eu-west-1").unwrap(), "https://bedrock-mantle.eu-west-1.api.aws/v1");
        assert!(matches!(bedrock("x.test/"), Err(SetupError::Invalid(_))));
    }

    proptest::proptest! {
        #![proptest_config(crate::property::config())]
        #[test]
        fn any_text_is_an_http_address_or_an_error(typed in "[a-c0-9:/\\[\\].@ ?#語]{0,12}") {
            if let Ok(url) = api("ollama", &[("OLLAMA_HOST", &typed)]) {
                proptest::prop_assert!(url.starts_with("http://"));
            }
        }
    }
}
