//! Asks a schema registry, with its login, at whichever of its addresses answers.

use std::time::Instant;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::StatusCode;
use serde::de::DeserializeOwned;

use crate::kafka::client::http::{Call, HttpError, name};
use crate::kafka::client::{RegistryConfig, RegistryLogin};

#[derive(Debug, Clone, thiserror::Error)]
pub(super) enum RegistryError {
    /// No other request would fare better.
    #[error("{0}")]
    Down(String),
    #[error("the registry does not know it")]
    NotFound,
    #[error("{0}")]
    OfSchema(String),
}

pub(super) struct Api {
    pub config: RegistryConfig,
    /// The value of the `Authorization` header, once it has been worked out.
    authorization: Option<String>,
}

impl Api {
    pub fn new(config: RegistryConfig) -> Self {
        Self { config, authorization: None }
    }

    pub fn get<T: DeserializeOwned>(&mut self, path: &str, deadline: Instant) -> Result<T, RegistryError> {
        let had_login = self.authorization.is_some();
        let mut answer = self.ask_in_turn(path, deadline)?;
        // A token runs out, in an agent at least.
        if answer.0 == StatusCode::UNAUTHORIZED && had_login {
            self.authorization = None;
            answer = self.ask_in_turn(path, deadline)?;
        }
        let registry = name("the registry", &self.config.urls[0]);
        match answer {
            (StatusCode::OK, body) => serde_json::from_slice(&body).map_err(|_| {
                RegistryError::OfSchema(format!("{registry} did not answer as a schema registry does"))
            }),
            (StatusCode::NOT_FOUND, _) => Err(RegistryError::NotFound),
            (StatusCode::UNAUTHORIZED, _) if self.config.login.is_none() => Err(RegistryError::Down(
                format!("{registry} wants a login; set basic.auth.user.info or bearer.auth.* with -F"),
            )),
            (StatusCode::UNAUTHORIZED, _) => {
                Err(RegistryError::Down(format!("{registry} refused the login")))
            }
            (StatusCode::FORBIDDEN, _) => {
                Err(RegistryError::OfSchema(format!("{registry} does not let this login read it")))
            }
            (status, _) if status.is_redirection() => Err(RegistryError::Down(format!(
                "{registry} redirects to another address, which is not followed"
            ))),
            (status, _) => {
                Err(RegistryError::OfSchema(format!("{registry} answered with status {}", status.as_u16())))
            }
        }
    }

    /// The address that answers is asked first from then on.
    fn ask_in_turn(
        &mut self,
        path: &str,
        deadline: Instant,
    ) -> Result<(StatusCode, hyper::body::Bytes), RegistryError> {
        if self.authorization.is_none() {
            self.authorization = self.log_in(deadline)?;
        }
        let login = self.authorization.iter().map(|value| ("authorization", value.clone()));
        let headers: Vec<_> = login.chain(self.config.headers.iter().cloned()).collect();
        let mut left = self.config.urls.len() as u32;
        loop {
            let server = &self.config.urls[0];
            let path = &format!("{}{path}", server.path().trim_end_matches('/'));
            let deadline = Instant::now() + deadline.saturating_duration_since(Instant::now()) / left;
            left -= 1;
            match (Call {
                server,
                path,
                headers: &headers,
                form: None,
                tls: self.config.tls.as_ref(),
                tls_settings: "schema.registry.ssl.*",
                deadline,
            })
            .send()
            {
                Ok(answer) if !answer.0.is_server_error() || left == 0 => return Ok(answer),
                Err(error @ HttpError::TooLarge) => {
                    return Err(RegistryError::OfSchema(format!("the registry {error}")));
                }
                Err(error) if left == 0 => {
                    return Err(RegistryError::Down(format!("{} {error}", name("the registry", server))));
                }
                _ => self.config.urls.rotate_left(1),
            }
        }
    }

    fn log_in(&self, deadline: Instant) -> Result<Option<String>, RegistryError> {
        let token = match &self.config.login {
            None => return Ok(None),
            Some(RegistryLogin::Basic(login)) => {
                return Ok(Some(format!("Basic {}", STANDARD.encode(login.expose()))));
            }
            Some(RegistryLogin::Token(source)) => {
                source.read_by(deadline).map_err(|error| RegistryError::Down(error.to_string()))?
            }
        };
        Ok(Some(format!("Bearer {}", token.value.expose())))
    }
}
