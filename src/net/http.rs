//! HTTP clients that cost nothing until they are used.

use std::error::Error;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, LOCATION};
use reqwest::{Client, Identity, Method, NoProxy, Proxy, Response, redirect};
use tokio::sync::OnceCell;
use url::Url;

use super::roots;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const REDIRECTS: usize = 5;
const PROXY_SCHEMES: [&str; 4] = ["http", "https", "socks5", "socks5h"];
const NEVER_PROXIED: &str = "localhost,127.0.0.0/8,::1,0.0.0.0";

/// No message holds a path, a query or a password, since any of them may be a key.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum NetError {
    #[error("Connection refused by {0}")]
    Refused(String),
    #[error("Request timed out while connecting to {0}")]
    TimedOut(String),
    #[error("cannot connect to {0}: {1}")]
    Unreachable(String, String),
    #[error("the certificate of {peer} is not trusted ({cause}). {advice}")]
    Untrusted { peer: String, cause: String, advice: String },
    #[error("the connection to {0} was lost: {1}")]
    Lost(String, String),
    /// Asking again cannot help.
    #[error("{0}")]
    Invalid(String),
}

impl NetError {
    /// For a failure while the body of `response` was read.
    pub fn reading(response: &Response, error: &reqwest::Error) -> Self {
        Self::Lost(response.url().origin().ascii_serialization(), root_cause(error))
    }

    pub fn sending(http: &Http, url: &Url, error: &reqwest::Error) -> Self {
        let (peer, cause) = (http.peer(url), root_cause(error));
        let io = causes(error).filter_map(|cause| cause.downcast_ref::<std::io::Error>());
        match io.last().map(std::io::Error::kind) {
            Some(ErrorKind::ConnectionRefused) => Self::Refused(peer),
            _ if error.is_timeout() => Self::TimedOut(peer),
            _ if error.is_builder() => Self::Invalid(format!("cannot ask {peer}: {cause}")),
            _ if cause.contains("certificate") => {
                let advice = roots::advice(&cause, http.0.authorities.as_deref());
                Self::Untrusted { peer, cause, advice }
            }
            _ if error.is_connect() => Self::Unreachable(peer, cause),
            _ => Self::Lost(peer, cause),
        }
    }
}

fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    std::iter::successors(error.source(), |&cause| cause.source())
}

fn root_cause(error: &reqwest::Error) -> String {
    causes(error).last().map_or_else(|| "no cause was given".to_owned(), ToString::to_string)
}

#[derive(Clone)]
pub struct Request {
    method: Method,
    url: Url,
    headers: HeaderMap,
    body: Option<Bytes>,
}

impl Request {
    pub fn new(method: Method, url: Url) -> Self {
        Self { method, url, headers: HeaderMap::new(), body: None }
    }

    pub fn get(url: Url) -> Self {
        Self::new(Method::GET, url)
    }

    pub fn post_json(url: Url, json: impl Into<Bytes>) -> Self {
        Self::post(url, "application/json", json.into())
    }

    pub fn post_form(url: Url, form: impl Into<Bytes>) -> Self {
        Self::post(url, "application/x-www-form-urlencoded", form.into())
    }

    fn post(url: Url, kind: &'static str, body: Bytes) -> Self {
        let mut request = Self { body: Some(body), ..Self::new(Method::POST, url) };
        request.headers.insert(CONTENT_TYPE, HeaderValue::from_static(kind));
        request
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    pub fn header(mut self, name: &str, value: &str) -> Result<Self, NetError> {
        let (Ok(header), Ok(mut value)) =
            (HeaderName::try_from(name), HeaderValue::try_from(value.trim()))
        else {
            let fault = "has a character that HTTP does not allow, such as a line break";
            return Err(NetError::Invalid(format!("the header {name:?} {fault}")));
        };
        value.set_sensitive(true);
        self.headers.insert(header, value);
        Ok(self)
    }

    /// Where `response` sends this request, if it can go there unchanged and no less safely.
    fn redirected(mut self, response: &Response) -> Option<Self> {
        let status = response.status().as_u16();
        let repeats =
            matches!(status, 307 | 308) || (matches!(status, 301..=303) && self.method.is_safe());
        let url = self.url.join(response.headers().get(LOCATION)?.to_str().ok()?).ok()?;
        if !repeats || ![self.url.scheme(), "https"].contains(&url.scheme()) {
            return None;
        }
        if url.origin() != self.url.origin() {
            // Any header may be a credential.
            let harmless = |name| Some((HeaderName::clone(&name), self.headers.remove(name)?));
            self.headers = [CONTENT_TYPE, ACCEPT].into_iter().filter_map(harmless).collect();
        }
        Some(Self { url, ..self })
    }
}

/// Cheap to make and to clone. Clones share their connections.
#[derive(Clone)]
pub struct Http(Arc<Clients>);

struct Clients {
    http_proxy: Option<Variable>,
    https_proxy: Option<Variable>,
    no_proxy: String,
    authorities: Option<PathBuf>,
    /// A client certificate, for mutual TLS.
    identity: Option<Identity>,
    /// Whether the clients follow a redirect within one origin by themselves.
    follows: bool,
    /// Has no root certificates: they are slow to load, and a bare container has none.
    plain: OnceCell<Client>,
    secure: OnceCell<Client>,
}

struct Variable {
    name: &'static str,
    value: String,
}

impl Clients {
    fn new<'a>(variable: impl Fn(&str) -> Option<&'a str>) -> Self {
        let first = |names: &[&'static str]| {
            let set = |&name| Some(Variable { name, value: variable(name)?.trim().to_owned() });
            names.iter().find_map(set)
        };
        let exempt = first(&["no_proxy", "NO_PROXY"]).map(|set| set.value).unwrap_or_default();
        let proxy = |names: &[_]| first(names).filter(|_| exempt != "*");
        Self {
            http_proxy: proxy(&["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"]),
            https_proxy: proxy(&["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"]),
            no_proxy: format!("{NEVER_PROXIED},{exempt}"),
            authorities: variable("SSL_CERT_FILE").map(PathBuf::from),
            identity: None,
            follows: false,
            plain: OnceCell::new(),
            secure: OnceCell::new(),
        }
    }
}

impl Http {
    /// `variable` looks up the proxy and certificate settings in the environment.
    pub fn new<'a>(variable: impl Fn(&str) -> Option<&'a str>) -> Self {
        Self(Arc::new(Clients::new(variable)))
    }

    /// Any status is a response. So is a redirect that is not followed.
    pub async fn send(&self, mut request: Request) -> Result<Response, NetError> {
        for _ in 0..=REDIRECTS {
            let response = self.send_once(request.clone()).await?;
            match request.redirected(&response) {
                Some(next) => request = next,
                None => return Ok(response),
            }
        }
        Err(NetError::Invalid(format!("the server redirected more than {REDIRECTS} times")))
    }

    /// Follows no redirect.
    pub async fn send_once(&self, request: Request) -> Result<Response, NetError> {
        let Request { method, url, headers, body } = request;
        let mut builder = self.client(&url).await?.request(method, url.clone()).headers(headers);
        if let Some(body) = body {
            builder = builder.body(body);
        }
        builder.send().await.map_err(|error| NetError::sending(self, &url, &error))
    }

    /// For a library that sends its own requests on a [`Self::client`]. That follows redirects,
    /// but never to another origin, since any header may be a credential.
    pub fn for_library<'a>(variable: impl Fn(&str) -> Option<&'a str>) -> Self {
        Self(Arc::new(Clients { follows: true, ..Clients::new(variable) }))
    }

    /// Presents a certificate to any server that asks, so the caller keeps it to one origin.
    pub fn with_identity<'a>(
        variable: impl Fn(&str) -> Option<&'a str>,
        pem: &[u8],
    ) -> Result<Self, NetError> {
        let unfit = "the client certificate and its private key must both be PEM, not encrypted";
        let identity = Identity::from_pem(pem).map_err(|_| NetError::Invalid(unfit.into()))?;
        Ok(Self(Arc::new(Clients { identity: Some(identity), ..Clients::new(variable) })))
    }

    fn proxy(&self, url: &Url) -> Option<&Variable> {
        let proxy = if url.scheme() == "https" { &self.0.https_proxy } else { &self.0.http_proxy };
        proxy.as_ref().filter(|_| !is_loopback(url))
    }

    fn peer(&self, url: &Url) -> String {
        let origin = url.origin().ascii_serialization();
        match self.proxy(url) {
            Some(proxy) => format!("{origin} or the proxy in {}", proxy.name),
            None => origin,
        }
    }

    pub async fn client(&self, url: &Url) -> Result<&Client, NetError> {
        let proxy = self.proxy(url);
        if let Some(proxy) = proxy {
            proxy.checked(Proxy::all)?;
        }
        if url.scheme() != "https" && proxy.is_none_or(|set| set.scheme() != "https") {
            let plain = || async { build(self.builder().tls_certs_only([])) };
            return self.0.plain.get_or_try_init(plain).await;
        }
        let secure = || async {
            let (builder, file) = (self.builder(), self.0.authorities.clone());
            let builder =
                self.0.identity.clone().into_iter().fold(builder, |it, id| it.identity(id));
            let built = tokio::task::spawn_blocking(move || {
                build(builder.tls_certs_merge(roots::extra(file.as_deref())))
            });
            built.await.map_err(|error| NetError::Invalid(error.to_string()))?
        };
        self.0.secure.get_or_try_init(secure).await
    }

    fn builder(&self) -> reqwest::ClientBuilder {
        let follows = self.0.follows;
        let redirects = redirect::Policy::custom(move |next| {
            let stays = next.previous().iter().all(|url| url.origin() == next.url().origin());
            let near = next.previous().len() <= REDIRECTS;
            if follows && stays && near { next.follow() } else { next.stop() }
        });
        let builder = Client::builder()
            .user_agent(concat!("superqode/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .redirect(redirects)
            .no_proxy();
        // A broken variable is reported by `client`, and only to a request that needs it.
        let http = self.0.http_proxy.iter().flat_map(|set| set.checked(Proxy::http));
        let https = self.0.https_proxy.iter().flat_map(|set| set.checked(Proxy::https));
        http.chain(https).fold(builder, |builder, proxy| {
            builder.proxy(proxy.no_proxy(NoProxy::from_string(&self.0.no_proxy)))
        })
    }
}

impl Variable {
    fn scheme(&self) -> String {
        self.value.split_once("://").map_or("http", |(scheme, _)| scheme).to_lowercase()
    }

    fn checked(&self, proxy: fn(String) -> reqwest::Result<Proxy>) -> Result<Proxy, NetError> {
        let known = PROXY_SCHEMES.contains(&self.scheme().as_str());
        proxy(self.value.clone()).ok().filter(|_| known).ok_or_else(|| {
            NetError::Invalid(format!("{} is not the URL of an HTTP or SOCKS5 proxy", self.name))
        })
    }
}

fn build(builder: reqwest::ClientBuilder) -> Result<Client, NetError> {
    let failed = |error| NetError::Invalid(format!("cannot set up HTTP: {}", root_cause(&error)));
    builder.build().map_err(failed)
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(url::Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(url::Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// The whole body, unless it is longer than `limit` bytes.
pub async fn read_body(mut response: Response, limit: usize) -> Result<Vec<u8>, NetError> {
    let mut body = Vec::new();
    while let Some(chunk) =
        response.chunk().await.map_err(|error| NetError::reading(&response, &error))?
    {
        if body.len() + chunk.len() > limit {
            return Err(NetError::Invalid(format!("the response is longer than {limit} bytes")));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}
