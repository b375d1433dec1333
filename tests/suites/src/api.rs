//! Compares tokio's public API with `dejasim-tokio`'s, through rustdoc's JSON.
//!
//! Each item, method, variant and trait implementation (`Send` and the other automatic ones too)
//! becomes a line. A function's line holds its signature, with types by their last name.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::scratch::{Project, build_folder, repository};

/// Traits that no caller can use: `Drop`, and those that stable Rust cannot name.
const UNUSABLE_TRAITS: [&str; 4] = ["Drop", "Freeze", "StructuralPartialEq", "UnsafeUnpin"];

/// Prints what is missing, and returns whether that is nothing.
pub fn check(requirement: &str) -> Result<bool> {
    let real = format!(
        "[dependencies]\ntokio = {{ version = \"{requirement}\", features = [\"full\", \"test-util\"] }}"
    );
    let real = Project::new(&format!("api-real-{requirement}"), &real)?;
    let ours = format!(
        "[dependencies]\ntokio = \"{requirement}\"\ndejasim-tokio = {{ path = {:?} }}",
        repository().join("sim/tokio")
    );
    let ours = Project::new(&format!("api-ours-{requirement}"), &ours)?;

    let wanted = Docs::build(&real, &["tokio", "tokio-macros"])?.lines("tokio");
    let crates = [
        "dejasim-tokio",
        "dejasim",
        "dejasim-macros",
        "dejasim-net",
        "tokio",
        "tokio-macros",
    ];
    let offered = Docs::build(&ours, &crates)?.lines("dejasim_tokio");
    let missing: Vec<_> = wanted.difference(&offered).collect();
    for line in &missing {
        println!("{line}");
    }
    let version = real.dependency("tokio")?.version;
    println!(
        "{} of the {} public items of tokio {version} are missing",
        missing.len(),
        wanted.len()
    );
    Ok(missing.is_empty())
}

/// rustdoc's JSON by crate name, so that re-exports can be followed.
struct Docs(BTreeMap<String, Value>);

/// An item, with the JSON of the crate that its ids refer to.
#[derive(Clone, Copy)]
struct Item<'a> {
    home: &'a Value,
    json: &'a Value,
}

impl Docs {
    fn build(project: &Project, packages: &[&str]) -> Result<Self> {
        let mut cargo = project.command("cargo");
        cargo
            .args(["doc", "--no-deps"])
            .args(packages.iter().flat_map(|name| ["--package", name]));
        cargo
            .env("RUSTC_BOOTSTRAP", "1")
            .env("RUSTDOCFLAGS", "-Zunstable-options --output-format json");
        // Both projects write a `tokio.json`, and cargo would take the other's as fresh.
        let folder = build_folder().join(project.root.file_name().expect("a project has a name"));
        ensure!(
            cargo.env("CARGO_TARGET_DIR", &folder).status()?.success(),
            "{cargo:?} failed"
        );
        let mut docs = BTreeMap::new();
        for name in packages.iter().map(|package| package.replace('-', "_")) {
            let json = fs::read(folder.join(format!("doc/{name}.json")))?;
            docs.insert(name, serde_json::from_slice(&json)?);
        }
        Ok(Self(docs))
    }

    fn lines(&self, name: &str) -> BTreeSet<String> {
        let home = &self.0[name];
        let mut lines = BTreeSet::new();
        self.describe(
            self.find(home, &home["root"]).expect("a crate has a root"),
            "tokio",
            &mut lines,
        );
        lines
    }

    fn find<'a>(&'a self, home: &'a Value, id: &Value) -> Option<Item<'a>> {
        let id = id.to_string();
        if let Some(json) = home["index"].get(&id) {
            return Some(Item { home, json });
        }
        let wanted = &home["paths"][&id];
        let home = self.0.get(wanted["path"][0].as_str()?)?;
        let (id, _) = home["paths"].as_object()?.iter().find(|(_, known)| {
            known["path"] == wanted["path"] && known["kind"] == wanted["kind"]
        })?;
        Some(Item {
            home,
            json: home["index"].get(id)?,
        })
    }

    fn each<'a>(&'a self, home: &'a Value, ids: &'a Value) -> impl Iterator<Item = Item<'a>> {
        list(ids).filter_map(|id| self.find(home, id))
    }

    fn describe(&self, item: Item, path: &str, lines: &mut BTreeSet<String>) {
        let (kind, inner) = variant(&item.json["inner"]);
        if kind == "function" {
            lines.insert(format!("{path}{}", signature(item.home, inner)));
            return;
        }
        lines.insert(path.to_owned());
        if kind == "type_alias"
            && let Some(aliased) = self.find(item.home, &inner["type"]["resolved_path"]["id"])
        {
            self.describe(aliased, path, lines);
        }
        self.describe_members(item, path, lines);
        for implementation in self.each(item.home, &inner["impls"]) {
            let details = &implementation.json["inner"]["impl"];
            if details["trait"].is_null() {
                self.describe_members(implementation, path, lines);
            } else if details["blanket_impl"].is_null() && details["is_negative"] == false {
                let name = named_type(item.home, &details["trait"]);
                if !UNUSABLE_TRAITS.contains(&name.as_str()) {
                    let target = type_name(item.home, &details["for"]);
                    let target = if details["is_synthetic"] == true || is_self(&target, item) {
                        ""
                    } else {
                        &target
                    };
                    lines.insert(format!("{path}: impl {name} {target}"));
                }
            }
        }
    }

    fn describe_members(&self, item: Item, path: &str, lines: &mut BTreeSet<String>) {
        let (_, inner) = variant(&item.json["inner"]);
        let members = self
            .each(item.home, &inner["items"])
            .chain(self.each(item.home, &inner["variants"]));
        for member in members {
            let import = &member.json["inner"]["use"];
            let name = import["name"]
                .as_str()
                .or(member.json["name"].as_str())
                .unwrap_or_default();
            let member_path = format!("{path}::{name}");
            match self.find(member.home, &import["id"]) {
                Some(module) if import["is_glob"] == true => {
                    self.describe_members(module, path, lines)
                }
                Some(imported) => self.describe(imported, &member_path, lines),
                None => self.describe(member, &member_path, lines),
            }
        }
    }
}

fn is_self(type_name: &str, item: Item) -> bool {
    item.json["name"] == type_name.split('<').next().unwrap_or_default()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// The tag and the contents of a serialised enum.
fn variant(value: &Value) -> (&str, &Value) {
    let first = value.as_object().and_then(|object| object.iter().next());
    first.map_or(("", &Value::Null), |(tag, contents)| (tag, contents))
}

fn signature(home: &Value, function: &Value) -> String {
    let inputs: Vec<_> = list(&function["sig"]["inputs"])
        .map(|input| type_name(home, &input[1]))
        .collect();
    let mut line = format!(
        "({}) -> {}",
        inputs.join(", "),
        type_name(home, &function["sig"]["output"])
    );
    for quality in ["is_async", "is_const", "is_unsafe"] {
        if function["header"][quality] == true {
            line.extend([" ", quality]);
        }
    }
    line
}

fn type_name(home: &Value, json: &Value) -> String {
    match variant(json) {
        ("resolved_path", path) => named_type(home, path),
        ("borrowed_ref", to) if to["is_mutable"] == true => {
            format!("&mut {}", type_name(home, &to["type"]))
        }
        ("borrowed_ref", to) => format!("&{}", type_name(home, &to["type"])),
        ("slice", element) => format!("[{}]", type_name(home, element)),
        ("tuple", parts) => format!(
            "({})",
            list(parts)
                .map(|part| type_name(home, part))
                .collect::<Vec<_>>()
                .join(", ")
        ),
        ("primitive", name) => name.as_str().unwrap_or_default().to_owned(),
        _ => "_".to_owned(),
    }
}

fn named_type(home: &Value, path: &Value) -> String {
    // The name where it is declared, since an import may have renamed it.
    let declared = list(&home["paths"][path["id"].to_string()]["path"]).last();
    let written = path["path"]
        .as_str()
        .and_then(|path| path.rsplit("::").next());
    let name = declared
        .and_then(Value::as_str)
        .or(written)
        .unwrap_or_default();
    let arguments =
        list(&path["args"]["angle_bracketed"]["args"]).filter_map(|given| given.get("type"));
    // `Result` has an alias of one argument, so only the first is compared.
    let arguments: Vec<_> = arguments
        .take(1)
        .map(|part| type_name(home, part))
        .collect();
    if arguments.is_empty() {
        name.to_owned()
    } else {
        format!("{name}<{}>", arguments[0])
    }
}
