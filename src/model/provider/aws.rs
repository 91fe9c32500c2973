//! A short-term Bedrock API key from AWS access keys. It is a presigned request (Signature
//! Version 4), so it is made here with no call to AWS.

use std::sync::Arc;

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chrono::{DateTime, Utc};
use futures::FutureExt;
use sha2::{Digest, Sha256};
use url::form_urlencoded;

use super::Credential;
use crate::config::Env;
use crate::model::route::Auth;

const HOST: &str = "bedrock.amazonaws.com";
const LIFE_SECONDS: &str = "3600";

struct AccessKey {
    id: String,
    secret: String,
    session_token: Option<String>,
    region: String,
}

pub(super) fn credential(env: &Env) -> Option<Credential> {
    let get = |names: &[&str]| Some(env.first(names)?.trim().to_owned());
    let key = AccessKey {
        id: get(&["AWS_ACCESS_KEY_ID"])?,
        secret: get(&["AWS_SECRET_ACCESS_KEY"])?,
        session_token: get(&["AWS_SESSION_TOKEN"]),
        region: get(&["AWS_REGION", "AWS_DEFAULT_REGION"])?,
    };
    let lookup = move || std::future::ready(Ok(key.bearer(Utc::now()))).boxed();
    let source = Some("AWS_ACCESS_KEY_ID".to_owned());
    Some(Credential { auth: Auth::Token(Arc::new(lookup)), source })
}

impl AccessKey {
    fn bearer(&self, now: DateTime<Utc>) -> String {
        let time = now.format("%Y%m%dT%H%M%SZ").to_string();
        let scope = format!("{}/{}/bedrock/aws4_request", now.format("%Y%m%d"), self.region);
        // The signature covers the parameters in this, their sorted, order.
        let query = form_urlencoded::Serializer::new(String::new())
            .append_pair("Action", "CallWithBearerToken")
            .append_pair("X-Amz-Algorithm", "AWS4-HMAC-SHA256")
            .append_pair("X-Amz-Credential", &format!("{}/{scope}", self.id))
            .append_pair("X-Amz-Date", &time)
            .append_pair("X-Amz-Expires", LIFE_SECONDS)
            .extend_pairs(self.session_token.iter().map(|token| ("X-Amz-Security-Token", token)))
            .append_pair("X-Amz-SignedHeaders", "host")
            .finish();
        let request = format!("POST\n/\n{query}\nhost:{HOST}\n\nhost\n{:x}", Sha256::digest(""));
        let signed = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{:x}", Sha256::digest(request));
        let secret = format!("AWS4{}", self.secret).into_bytes();
        let signature = scope.split('/').chain([signed.as_str()]).fold(secret, sign);
        let signature: String = signature.iter().map(|byte| format!("{byte:02x}")).collect();
        let url = format!("{HOST}/?{query}&X-Amz-Signature={signature}&Version=1");
        format!("bedrock-api-key-{}", BASE64_STANDARD.encode(url))
    }
}

fn sign(key: Vec<u8>, text: &str) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes()).as_ref().to_vec()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The signatures are those that AWS's `aws-bedrock-token-generator` makes of the same input.
    #[test]
    fn the_signature_is_the_one_that_aws_makes() {
        for (session_token, signature) in [
            (None, "8ef2b9e3766a4c7cdd0dd0521e40982021c04f5d003bcfd65f85f7ad9de53e0f"),
            (Some("to/ken+="), "7c215b6cf565fa7e3204fd4d9b806ac244423ecc0a4321b61448e57284ec6b3a"),
        ] {
            let key = AccessKey {
                id: "AKIDEXAMPLE".into(),
                secret: "se/cret".into(),
                session_token: session_token.map(Into::into),
                region: "eu-west-1".into(),
            };
            let bearer = key.bearer("2026-01-02T03:04:05Z".parse().unwrap());
            let url = BASE64_STANDARD.decode(&bearer["bedrock-api-key-".len()..]).unwrap();
            assert!(url.ends_with(format!("&X-Amz-Signature={signature}&Version=1").as_bytes()));
        }
    }
}
