//! Names the JSON-RPC messages in a payload, such as MCP's, by method and id.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::Value;

/// Remembers each request, so that its answer can be named after it.
#[derive(Default)]
pub struct Frames {
    /// For each id: the links that it was sent on, with its method. Both sides may use one id.
    requests: HashMap<String, Vec<(u64, String)>>,
}

impl Frames {
    /// Such as `tools/call #3`. `None` if `text` holds no message. `link` is what it was sent on.
    pub fn name(&mut self, text: &str, link: u64) -> Option<String> {
        if !text.contains("jsonrpc") {
            return None;
        }
        let (mut names, mut rest) = (Vec::new(), text);
        while let Some(start) = rest.find('{') {
            let mut values = serde_json::Deserializer::from_str(&rest[start..]).into_iter();
            let (message, length) = match values.next() {
                Some(Ok(message)) => (message, values.byte_offset()),
                _ => (salvage(&rest[start..]), rest.len() - start),
            };
            names.extend(self.name_one(&message, link));
            rest = &rest[start + length..];
        }
        (!names.is_empty()).then(|| names.join(", "))
    }

    fn name_one(&mut self, message: &Value, link: u64) -> Option<String> {
        let spell = |id: &Value| id.as_str().map_or_else(|| id.to_string(), Into::into);
        let id = message.get("id").map(spell);
        let Some(method) = message["method"].as_str() else {
            let id = id?;
            let mut asked = self.requests.get(&id).into_iter().flatten();
            let request = match asked.rfind(|(other, _)| *other != link) {
                Some((_, method)) => format!("{method} #{id}"),
                None => format!("#{id}"),
            };
            return Some(match message.get("error") {
                Some(error) => format!("error {} for {request}", error["code"]),
                None => format!("result of {request}"),
            });
        };
        let params = &message["params"];
        let mut name = method.to_owned();
        name.extend(params["name"].as_str().map(|tool| format!(" {tool}")));
        name.extend(
            params
                .get("requestId")
                .map(|id| format!(" for #{}", spell(id))),
        );
        if let Some(id) = id {
            name += &format!(" #{id}");
            self.requests
                .entry(id)
                .or_default()
                .push((link, method.into()));
        }
        Some(name)
    }
}

/// The id and method of a message that was cut short, if they come before anything nested.
fn salvage(text: &str) -> Value {
    static FLAT_START: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^(\{(?:\s*"\w+"\s*:\s*(?:"[^"]*"|-?\d+)\s*,)+)"#).expect("a valid pattern")
    });
    let start = FLAT_START.find(text).map(|found| found.as_str());
    let is_answer = text.contains("\"result\"");
    let parsed = start.and_then(|it| serde_json::from_str(&format!("{it}\"\":0}}")).ok());
    parsed
        .filter(|message: &Value| is_answer || message.get("method").is_some())
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_is_named_after_the_request_from_the_other_side() {
        let mut frames = Frames::default();
        let mut name = |text, link| frames.name(text, link).unwrap();
        let call =
            r#"sends {"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"add"}}"#;
        assert_eq!(name(call, 1), "tools/call add #1");
        assert_eq!(
            name(r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#, 2),
            "ping #1"
        );
        let answers = r#"{"jsonrpc":"2.0","id":1,"result":{}}
            data: {"jsonrpc":"2.0","id":"x","error":{"code":-32601}}"#;
        assert_eq!(
            name(answers, 2),
            "result of tools/call #1, error -32601 for #x"
        );
    }

    #[test]
    fn a_message_that_was_cut_is_named_from_its_start() {
        let mut frames = Frames::default();
        let cut = r#"{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"na"#;
        assert_eq!(frames.name(cut, 1).unwrap(), "tools/call #7");
        assert_eq!(frames.name(r#"{"jsonrpc":"2.0","id":7,"me"#, 1), None);
        assert_eq!(frames.name(r#"{"id":7,"result":1}"#, 1), None);
    }
}
