//! JSON-RPC 2.0 messages.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A request's id, or a progress token. `1` and `"1"` differ.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Id {
    Number(i64),
    Text(String),
}

/// The error in a JSON-RPC response.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message} (code {code})")]
pub struct RpcError {
    /// One of the constants here, or a code of the peer's own.
    pub code: i64,
    /// What went wrong.
    pub message: String,
}

impl RpcError {
    /// The line is not JSON.
    pub const PARSE: i64 = -32700;
    /// The message is not a request, or is not allowed now.
    pub const INVALID_REQUEST: i64 = -32600;
    /// There is no such method.
    pub const NO_SUCH_METHOD: i64 = -32601;
    /// The parameters are wrong, or name no known tool.
    pub const INVALID_PARAMS: i64 = -32602;
    /// The handler panicked.
    pub const INTERNAL: i64 = -32603;

    pub(super) fn new(code: i64, message: impl ToString) -> RpcError {
        RpcError {
            code,
            message: message.to_string(),
        }
    }

    pub(super) fn no_such_method(method: &str) -> RpcError {
        RpcError::new(
            RpcError::NO_SUCH_METHOD,
            format!("there is no method {method:?}"),
        )
    }
}

pub(super) type Answer = Result<Value, RpcError>;

/// Parameters that are absent are `Value::Null`.
pub(super) enum Message {
    Request {
        id: Id,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
    /// It has no id only if the request could not be read.
    Response {
        id: Option<Id>,
        answer: Answer,
    },
}

/// Every kind of message, as it is written.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Envelope {
    jsonrpc: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    method: Option<String>,
    #[serde(skip_serializing_if = "Value::is_null")]
    params: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<RpcError>,
}

impl Message {
    /// JSON on one line, without the newline.
    pub fn encode(self) -> String {
        let mut envelope = Envelope {
            jsonrpc: "2.0".into(),
            ..Envelope::default()
        };
        match self {
            Message::Request { id, method, params } => {
                (envelope.id, envelope.method, envelope.params) = (Some(id), Some(method), params);
            }
            Message::Notification { method, params } => {
                (envelope.method, envelope.params) = (Some(method), params);
            }
            Message::Response {
                id,
                answer: Ok(result),
            } => (envelope.id, envelope.result) = (id, Some(result)),
            Message::Response {
                id,
                answer: Err(error),
            } => (envelope.id, envelope.error) = (id, Some(error)),
        }
        serde_json::to_string(&envelope).expect("a message is plain data")
    }

    pub fn decode(line: &[u8]) -> Result<Message, RpcError> {
        let Envelope {
            jsonrpc,
            id,
            method,
            params,
            result,
            error,
        } = serde_json::from_slice(line).map_err(|why| {
            let code = if why.is_data() {
                RpcError::INVALID_REQUEST
            } else {
                RpcError::PARSE
            };
            RpcError::new(code, why)
        })?;
        match (jsonrpc.as_str(), id, method, result, error) {
            ("2.0", Some(id), Some(method), None, None) => {
                Ok(Message::Request { id, method, params })
            }
            ("2.0", None, Some(method), None, None) => Ok(Message::Notification { method, params }),
            ("2.0", id, None, Some(result), None) => Ok(Message::Response {
                id,
                answer: Ok(result),
            }),
            ("2.0", id, None, None, Some(error)) => Ok(Message::Response {
                id,
                answer: Err(error),
            }),
            _ => Err(RpcError::new(
                RpcError::INVALID_REQUEST,
                "this is not a JSON-RPC 2.0 message",
            )),
        }
    }
}
