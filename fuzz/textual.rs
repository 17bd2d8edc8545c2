//! Targets for what people and registries write as text.

use std::path::Path;

use tempfile::NamedTempFile;

use super::Target;
use crate::build::overlay;
use crate::oci::image::{Config, Name};
use crate::oci::transport::ImageRef;
use crate::oci::transport::registry::Challenge;
use crate::recipe::lock::Lock;
use crate::recipe::{SourceFile, WrittenRecipe, builtin, starter};
use crate::sandbox::SandboxConfig;
use crate::source::apt::postinst;
use crate::support::digest::Digest;
use crate::support::error::{Result, error};
use crate::support::text;

const REFERENCES: [&str; 9] = [
    "alpine",
    "scratch",
    "localhost:5000/a/b__c:1.0",
    "docker://[::1]:5000/a-b",
    "index.r.test/library/a@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef",
    "oci:some/layout:tag",
    "docker-archive:all.tar:r.test/x:3",
    "docker-daemon:team/app",
    "rootfs:root",
];

/// A name is stored and handed on as it prints, so that must read back as the same name.
pub const REFERENCE: Target = Target {
    name: "reference",
    run: |bytes| {
        let text = text::decode(bytes)?;
        let _ = ImageRef::parse_output(&text);
        if let Ok(name) = text.parse::<Name>() {
            assert_eq!(name.to_string().parse::<Name>().ok(), Some(name));
        }
        text.parse::<ImageRef>().map(drop)
    },
    seeds: || REFERENCES.map(Vec::from).into(),
};

pub const CHALLENGE: Target = Target {
    name: "challenge",
    run: |bytes| {
        let chosen = Challenge::choose(text::decode(bytes)?.lines());
        let chosen = chosen.ok_or_else(|| error!(Unauthorized, "no challenge"))?;

        if let Challenge::Bearer { realm, .. } = chosen {
            let quoted = realm.replace('\\', r"\\").replace('"', r#"\""#);
            let again = Challenge::choose([&*format!("Bearer realm=\"{quoted}\"")].into_iter());
            assert_eq!(again, Some(Challenge::Bearer { realm, service: None, scope: None }));
        }
        Ok(())
    },
    seeds: || {
        let bearer = r#"Bearer realm="https://a.test/t",service=r.test, scope="a:\"b\":pull,push""#;
        vec![bearer.into(), "Negotiate\nBasic realm=\"a, b\"".into()]
    },
};

/// Whatever shape a base's config has, our settings go into it and its history lines up.
pub const IMAGE_CONFIG: Target = Target {
    name: "image_config",
    run: |bytes| {
        let mut config = Config::parse(bytes, &Digest::of(""))?;
        let layers = config.diff_ids()?.len();
        config.platform();
        assert_eq!(config.history(layers).into_iter().filter(Config::makes_layer).count(), layers);

        config.set_diff_ids([Digest::of("")].into_iter());
        config.set_variable("PATH", Some("/ours"));
        config.insert_in_setting("Labels", "ours", "yes");
        assert_eq!((&*config.search_path(), config.label("ours")), ("/ours", Some("yes")));
        Ok(())
    },
    seeds: || {
        let config = serde_json::json!({
            "os": "linux", "architecture": "arm64", "variant": "v8",
            "config": {"Env": ["PATH=/bin", "A"], "Labels": {"a": "b"}, "Cmd": null},
            "history": [{"empty_layer": true}, {}, [], 1],
            "rootfs": {"diff_ids": [Digest::of("")]},
        });
        vec![config.to_string().into(), r#"{"rootfs":{"diff_ids":[]},"config":[]}"#.into()]
    },
};

/// No two bases share a target, and no target lies outside the template's directory.
pub const BASES: Target = Target {
    name: "bases",
    run: |bytes| {
        let template = "oci:out/{host}/{repo}:{tag}".parse()?;
        let jobs = overlay::plan(&text::decode(bytes)?, &template)?;

        let mut targets = std::collections::HashSet::new();
        for route in jobs.into_iter().filter_map(|job| job.route.ok()) {
            let ImageRef::Layout { path, .. } = &route.target else { panic!("{}", route.target) };
            assert!(path.starts_with("out") && path.iter().all(|step| step != ".."), "{path:?}");
            assert!(targets.insert(route.target));
        }
        Ok(())
    },
    seeds: || {
        let lists = REFERENCES.map(|base| format!("# bases\n{base} # one\n\nr.test/b\n"));
        lists.map(Vec::from).into()
    },
};

pub const RECIPE: Target = Target {
    name: "recipe",
    run: |bytes| {
        let source =
            SourceFile { name: "fuzz".into(), text: text::decode(bytes)?, directory: None };
        WrittenRecipe::from_source("fuzz", source).map(drop)
    },
    seeds: || {
        let tools = ["git", "tmux"].map(|name| builtin::of_package(name).unwrap().text);
        let rest = "schema = 1\nprefix = '/t'\nuser = { name = 'agent' }\n".to_owned()
            + "files = [{ text = 'é', to = '@PREFIX@/x', mode = 0o600 }]\n";
        let tools = tools.map(|text| format!("schema = 1\n{}", text.replace("schema = 1", "")));
        tools.into_iter().chain([starter::text("trixie"), rest]).map(Vec::from).collect()
    },
};

/// What was read can be written, and then says the same.
pub const LOCK: Target = Target {
    name: "lock",
    run: |bytes| {
        let lock = Lock::read(saved(bytes)?.path())?;
        let again = Lock::read(saved(lock.to_toml().as_bytes())?.path()).unwrap();
        let sections = |lock: Lock| lock.platform.into_iter().filter(|(_, it)| !it.is_empty());
        assert!(sections(again).eq(sections(lock)));
        Ok(())
    },
    seeds: || {
        let digest = Digest::of("");
        let pin =
            format!("{{ name = 'a', version = '1', path = 'a.deb', digests = ['{digest}'] }}");
        vec![format!("version = 1\n[platform.amd64.apt]\nasked = [\"a\"]\npins = [{pin}]\n").into()]
    },
};

/// `init --from` turns what was read into a recipe, which must be TOML.
pub const SANDBOX_CONFIG: Target = Target {
    name: "sandbox_config",
    run: |bytes| {
        let config = SandboxConfig::read(saved(bytes)?.path())?;
        assert!(config.dependencies.iter().all(|it| it.starts_with(char::is_alphanumeric)));
        config.to_recipe(Path::new("ohpack.toml"), "trixie")?.parse::<toml::Table>().unwrap();
        Ok(())
    },
    seeds: || {
        let xml = "<?xml version='1.0'?><sandbox_config version='1' xmlns:x='urn:x'><!-- a -->
            <template>r.test/a</template><timeout_ms>6&#x30;</timeout_ms><memory_mb>512</memory_mb>
            <dependencies>a&lt;3</dependencies><dependencies><![CDATA[b[c]>=1]]></dependencies>
            </sandbox_config>";
        let with_mark = format!("\u{feff}{xml}");
        vec![xml.into(), with_mark.encode_utf16().flat_map(u16::to_le_bytes).collect()]
    },
};

pub const POSTINST: Target = Target {
    name: "postinst",
    run: |bytes| {
        postinst::read(&text::decode(bytes)?, "amd64");
        Ok(())
    },
    seeds: || {
        let script = r#"a="é ${b:-c}" # d
            f () {
                for e in 1 $a; do update-alternatives --install /$e e "/$1" 5 --slave /g g /h; done
            }
            case amd64 in j|a*) f 'k' && ucf /l /m ;; esac"#;
        vec![script.into()]
    },
};

fn saved(bytes: &[u8]) -> Result<NamedTempFile> {
    let file = NamedTempFile::new()?;
    fs_err::write(&file, bytes)?;
    Ok(file)
}
