use super::login::Delegated;
use super::*;

fn load(file: impl AsRef<[u8]>) -> Result<Config, String> {
    let properties = Properties::parse(file.as_ref()).map_err(|line| format!("line {line}"))?;
    Config::from_properties(Some("127.0.0.1:1"), properties, None).map_err(|error| error.to_string())
}

fn refusal(file: &str) -> String {
    load(file).err().unwrap_or_else(|| panic!("accepted: {file}"))
}

fn password(file: impl AsRef<[u8]>) -> String {
    match load(file).unwrap().login {
        Some(Login::Password { password, .. }) => password.0,
        other => panic!("{other:?}"),
    }
}

fn shell_line(line: &str) -> shell::ShellLine {
    shell::ShellLine::new(&Properties::default(), "command", line).unwrap()
}

const SCRAM: &str = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=SCRAM-SHA-512\n";
const MODULE: &str = "sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required";

#[test]
fn a_java_file_reads_as_java_reads_it() {
    let file = format!(
        "! a comment\ngroup.id : billing\nkey.deserializer=a.B\nschema.registry.ssl.truststore.location=/none\n\
         {SCRAM}{MODULE} \\\n    username='ann' /* note */ \\\n    password=\"a;b=\\\\\"c\\u00e9\";  \n"
    );
    assert_eq!(password(&file), "a;b=\"cé");
    assert_eq!(password(file.replace('\n', "\r\n")), "a;b=\"cé");
    let utf16: Vec<_> = format!("\u{feff}{file}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(password(utf16), "a;b=\"cé");
    assert_eq!(password(format!("{SCRAM}{MODULE} username=a password=\"é\";")), "Ã©");
}

#[test]
fn a_kcat_file_keeps_its_backslashes() {
    let file = "\u{feff}security.protocol=sasl_plaintext\nsasl.mechanisms=PLAIN\nsasl.username=a\nsasl.password=é\\u\\\n";
    for line_end in ["\n", "\r\n", "\r"] {
        assert_eq!(password(file.replace('\n', line_end)), "é\\u\\");
    }
}

#[test]
fn secrets_come_from_files_and_the_environment() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("whole"), "qu\"ote\n").unwrap();
    std::fs::write(dir.path().join("keyed"), "pw=inner\n").unwrap();
    let dir = dir.path().display();
    let with = |reference: &str| format!("{SCRAM}{MODULE} username=a password=\"${{{reference}}}\";\n");
    assert_eq!(password(with(&format!("file:{dir}/whole"))), "qu\"ote");
    assert_eq!(password(with(&format!("file:{dir}/keyed:pw"))), "inner");
    assert_eq!(
        password(with(&format!("s:{dir}:whole")) + "config.providers.s.class=o.DirectoryConfigProvider"),
        "qu\"ote"
    );
    assert_eq!(password(with("env:CARGO_PKG_NAME")), "cleanpoint");
    assert_eq!(password(with("just:text")), "${just:text}");
    assert!(refusal(&with("env:CLEANPOINT_UNSET")).contains("variable CLEANPOINT_UNSET, which is not set"));
}

#[test]
fn a_security_setting_is_never_dropped_in_silence() {
    for (file, expected) in [
        ("secruity.protocol=SSL", "Did you mean security.protocol?"),
        ("SECURITY_PROTOCOL=SSL", "Did you mean security.protocol?"),
        ("security.protocol=SSL\nssl.engine.factory.class=a.B", "ssl.engine.factory.class is not understood"),
        ("security.protocol=TLS", "Use one of PLAINTEXT, SSL"),
        ("ssl.ca.location=/ca.pem", "but security.protocol is not"),
        ("security.protocol=SSL\nssl.enabled.protocols=TLSv1.1", "a usable TLS version is missing"),
        (
            "security.protocol=SSL\nssl.keystore.type=PKCS11",
            "the value of ssl.keystore.type is not understood",
        ),
        ("security.protocol=SASL_PLAINTEXT\nsasl.mechanism=AWS_MSK_IAM", "token.command"),
        (&format!("{SCRAM}{MODULE} username=a password=b tokenauth=true;"), "tokenauth in sasl.jaas.config"),
    ] {
        assert!(refusal(file).contains(expected), "{file}: {}", refusal(file));
    }
}

#[test]
fn no_refusal_repeats_a_password() {
    for tail in
        ["password=\"hunter2", "password hunter2;", "password=\"a\"hunter2=\"b\";", "password=a; hunter2"]
    {
        assert!(!refusal(&format!("{SCRAM}{MODULE} username=a {tail}")).contains("hunter2"));
    }
    assert!(!refusal("sasl.pasword=hunter2").contains("hunter2"));
    assert!(!Overrides::parse(&["hunter2".to_owned()]).unwrap_err().to_string().contains("hunter2"));
    assert!(!format!("{:?}", Overrides::parse(&["sasl.password=hunter2".to_owned()])).contains("hunter2"));
    assert!(!address::parse_list("ann:hunter2@host:1", "SSL").unwrap_err().to_string().contains("hunter2"));
}

#[test]
fn a_slip_in_a_file_names_the_setting_and_repeats_no_secret() {
    const PEM: &str = "-----BEGIN PRIVATE KEY----- hunter2 -----END PRIVATE KEY-----";
    let jaas = format!("{MODULE} username=\"a\" password=\"hunter2\";");
    let sasl = |rest: &str| format!("security.protocol=SASL_PLAINTEXT\n{rest}");
    let ssl = |rest: &str| format!("security.protocol=SSL\n{rest}");
    for (file, expected) in [
        (
            sasl(&format!("sasl.mechanism=PLAIN\\\n{jaas}")),
            "sasl.mechanism runs on into the setting sasl.jaas.config",
        ),
        (
            format!("{SCRAM}{jaas}").replace('\n', " "),
            "security.protocol runs on into the setting sasl.mechanism",
        ),
        ("client.id=me sasl.password=hunter2".into(), "client.id runs on"),
        ("bootstrap.servers a:1 sasl.password hunter2".into(), "bootstrap.servers runs on"),
        ("hunter2== ssl.key.password=a".into(), "a setting runs on"),
        (sasl("sasl.mechanism=PLAIN\\\nbasic.auth.user.info=a:hunter2"), "value of sasl.mechanism"),
        (ssl("ssl.endpoint.identification.algorithm=hunter2"), "value of ssl.endpoint"),
        (ssl("ssl.cipher.suites=hunter2\\u0000"), "value of ssl.cipher.suites"),
        (ssl(&format!("ssl.key.location={PEM}")), "cannot read ssl.key.location (not shown"),
        (ssl("ssl.keystore.location=/u3/7QAhunter2"), "cannot read ssl.keystore.location (not shown"),
        (ssl("ssl.crl.location=hunter2"), "cannot read ssl.crl.location (not shown"),
        (ssl("ssl.ca.location=/no/such/ca.pem"), "cannot read ssl.ca.location /no/such/ca.pem"),
        (ssl("ssl.ca.location=/dev/no-such-ca"), "cannot read ssl.ca.location /dev/no-such-ca"),
        (ssl("ssl.key.password=${file:hunter2}"), "the file for ssl.key.password"),
        (ssl("ssl.key.password=${env:CLEANPOINT_UNSET:-hunter2}"), "variable CLEANPOINT_UNSET"),
        (sasl("sasl.passwordhunter2=x"), "sasl.password... is not understood"),
        (sasl("sasl.username=a\nsasl.password hunter2=x"), "sasl.password... is not understood"),
        (sasl("sasl.login.callback.handler.class=a.B pw=hunter2"), "the class in sasl.login.callback"),
        (sasl("sasl.login.callback.handler.class=com.shop.Login"), "com.shop.Login in sasl.login.callback"),
    ] {
        let refusal = refusal(&file);
        assert!(refusal.contains(expected) && !refusal.contains("hunter2"), "{file}: {refusal}");
    }
    let given_in_place = [
        address::parse_list("a:1,Endpoint=sb://a/;SharedAccessKey=hunter2", "SSL").unwrap_err().to_string(),
        Properties::read(Path::new("sasl.password=hunter2")).err().unwrap().to_string(),
        TokenSource::File("e30.hunter2.c2ln".into()).read().err().unwrap().to_string(),
    ];
    assert!(given_in_place.iter().all(|error| !error.contains("hunter2")), "{given_in_place:?}");
}

#[test]
fn librdkafkas_refusals_repeat_no_value() {
    let config = load("").unwrap();
    let mut settings = config.librdkafka().unwrap();
    settings.set("sasl.oauthbearer.method", "hunter2");
    let error = config.create::<rdkafka::admin::AdminClient<Context>>(&settings).err().unwrap().to_string();
    assert!(error.contains("sasl.oauthbearer.method") && !error.contains("hunter2"), "{error}");
    let complaint = redact::librdkafka_message("Unrecognized sasl.oauthbearer.config beginning at: hunter2");
    assert_eq!(complaint, "Unrecognized sasl.oauthbearer.config");
}

#[test]
fn a_command_gets_its_secrets_unchanged_and_outside_the_shells_arguments() {
    const SECRET: &str = r#"hunter2'";$(exit)"#;
    let dir = tempfile::tempdir().unwrap();
    let [secret, whole] = [("secret", SECRET), ("whole", "echo a | tr a b")].map(|(name, content)| {
        std::fs::write(dir.path().join(name), content).unwrap();
        format!("${{file:{}/{name}}}", dir.path().display())
    });
    let token = |line: &str| TokenSource::Command(shell_line(line)).read().unwrap().value.0;
    for word in ["@", "\"@\"", "'@'", "\"$(printf %s '@')\"", "''\"\"@"] {
        let line = format!(": \"it's\" hunter2; printf %s {}", word.replace('@', &secret));
        assert_eq!(token(&line), SECRET, "{word}");
        assert!(shell_line(&line).command().get_args().all(|arg| !arg.to_string_lossy().contains("hunter2")));
    }
    assert_eq!(token(&whole), "b");
    let kinit = shell::inheriting(&Properties::default(), "command", "echo '${env:CARGO_PKG_NAME}' | kinit");
    assert_eq!(kinit.unwrap(), r#"echo ''"${CARGO_PKG_NAME}"'' | kinit"#);
}

#[test]
fn kerberos_and_oidc_are_translated_for_librdkafka() {
    let settings =
        |file: &str, expected| match load(format!("security.protocol=SASL_PLAINTEXT\n{file}")).unwrap().login
        {
            Some(Login::Librdkafka { kind, settings }) if kind == expected => {
                settings.iter().map(|(key, value)| format!("{key}={}", value.0)).collect::<Vec<_>>().join(" ")
            }
            other => panic!("{other:?}"),
        };
    let kerberos = "sasl.kerberos.service.name=kafka\n\
        sasl.jaas.config=a.Krb5LoginModule required useKeyTab=true keyTab=\"/k\" principal=\"p@R\";";
    assert_eq!(
        settings(kerberos, Delegated::Kerberos),
        "sasl.kerberos.service.name=kafka sasl.kerberos.principal=p@R sasl.kerberos.keytab=/k"
    );
    let oidc = "sasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url=http://127.0.0.1:1/t\n\
        sasl.jaas.config=a.OAuthBearerLoginModule required clientId=i extension_pool=p;\n\
        sasl.oauthbearer.assertion.file=/a";
    assert_eq!(
        settings(oidc, Delegated::Oidc).replace("sasl.oauthbearer.", ""),
        "method=oidc token.endpoint.url=http://127.0.0.1:1/t extensions=pool=p client.id=i assertion.file=/a"
    );
}

fn with_jaas_file(settings: &str, jaas: &str) -> Result<Option<Login>, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, jaas).unwrap();
    let mut properties = Properties::parse(settings.as_bytes()).unwrap();
    properties.apply_java_options(&format!(
        "-Xmx1g -Dpw=filled -D{}=={}",
        java::JAAS_FILE,
        file.path().display()
    ));
    let config = Config::from_properties(Some("127.0.0.1:1"), properties, None);
    config.map(|config| config.login).map_err(|error| error.to_string())
}

#[test]
fn a_jaas_file_gives_its_client_section_unless_the_settings_have_a_login() {
    let password = |settings: &str, jaas: &str| match with_jaas_file(settings, jaas).unwrap() {
        Some(Login::Password { user, password, .. }) => format!("{user} {}", password.0),
        other => panic!("{other:?}"),
    };
    let event_hubs = include_str!("../../../../tests/fixtures/properties/jaas.conf");
    assert_eq!(
        password("security.protocol=SASL_SSL\nsasl.mechanism=PLAIN", event_hubs),
        "$ConnectionString Endpoint=sb://127.0.0.1:9093/;SharedAccessKeyName=Reader;SharedAccessKey=bWFkZS91cA+x="
    );
    let brokers =
        "// KafkaClient {\r\nKafkaServer { a.ScramLoginModule required username=b password=\"}\"; };\n";
    let both = format!(
        "\u{feff}{brokers}KafkaClient{{ a.PlainLoginModule required username=p password=p;\n\
         a.ScramLoginModule required /* ours */ username=s password=\"${{pw}}\"; }};"
    );
    assert_eq!(password(SCRAM, &both), "s filled");
    assert_eq!(password(&format!("{SCRAM}{MODULE} username=a password=b;"), &both), "a b");
    assert_eq!(password(&format!("{SCRAM}sasl.username=a\nsasl.password=b"), brokers), "a b");
    assert_eq!(with_jaas_file("", "not JAAS"), Ok(None));
    for (jaas, problem) in [
        (brokers, "has no section KafkaClient"),
        ("KafkaClient { a.B required password=\"hunter2; };", "has an unclosed quote"),
        ("KafkaClient { a.B required password=hunter2;", "is not made of sections"),
    ] {
        let refusal = with_jaas_file(SCRAM, jaas).unwrap_err();
        assert!(
            refusal.starts_with("the JAAS file /")
                && refusal.contains(problem)
                && !refusal.contains("hunter2"),
            "{refusal}"
        );
    }
    let given_as_settings = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/properties/jaas.conf");
    assert!(Properties::read(&given_as_settings).err().unwrap().to_string().contains("is a JAAS file"));
}

#[test]
fn an_oauth_file_that_cannot_be_followed_says_why() {
    let url = "sasl.oauthbearer.token.endpoint.url=http://127.0.0.1:1/t";
    let jaas = "sasl.jaas.config=a.OAuthBearerLoginModule required";
    for (file, expected) in [
        (format!("{url}\n{jaas} clientSecret=hunter2;"), "the OAuth client's id or secret is missing"),
        (format!("{url}\nsasl.oauthbearer.jwt.retriever.class=a.FileJwtRetriever"), "Use a file: URL"),
        (
            format!("{url}\nsasl.oauthbearer.jwt.retriever.class=a.OwnRetriever"),
            "a.OwnRetriever in sasl.oauthbearer.jwt",
        ),
        (
            format!("{jaas} oauth.client.id=a oauth.refresh.token=hunter2;"),
            "oauth.refresh.token in sasl.jaas.config",
        ),
        (format!("{url}\n{jaas} clientId=a; ssl.key.password=hunter2"), "goes on after its semicolon"),
        (format!("{jaas} oauth.client.secret=hunter2;"), "Set oauth.token.endpoint.uri"),
    ] {
        let refusal =
            refusal(&format!("security.protocol=SASL_PLAINTEXT\nsasl.mechanism=OAUTHBEARER\n{file}"));
        assert!(refusal.contains(expected) && !refusal.contains("hunter2"), "{file}: {refusal}");
    }
}

#[test]
fn without_a_shell_a_command_of_plain_words_prints_the_same() {
    for line in
        ["printf %s- a 'b c' \"d'\" e\\ f '$|'", "printf %s '<${env:CARGO_PKG_NAME}>'", "A='1 2' printenv A"]
    {
        let line = shell_line(line);
        assert_eq!(line.without_shell().unwrap().output().unwrap(), line.command().output().unwrap());
    }
    for line in ["a | b", "a > b", "a $HOME", "a \"$(b)\"", "a; b", "a 'b", "A=1"] {
        assert!(shell_line(line).without_shell().is_none(), "{line}");
    }
}

#[test]
fn addresses_read_as_other_tools_write_them() {
    let parse = |list| {
        address::parse_list(list, "PLAINTEXT")
            .map(|list| list.iter().map(Address::to_string).collect::<Vec<_>>())
    };
    assert_eq!(
        parse("a, PLAINTEXT://b:1,[::1]:2,[::1],").unwrap(),
        ["a:9092", "b:1", "[::1]:2", "[::1]:9092"]
    );
    for bad in ["", "a:", ":1", "a:65536", "a:0", "::1", "a/b:1", "SASL_SSL://a:1"] {
        assert!(parse(bad).is_err(), "{bad}");
    }
}

#[test]
fn a_token_is_bare_or_in_json_and_may_say_when_it_ends() {
    let run = |line: &str| TokenSource::Command(shell_line(line)).read();
    let token = run(r#"echo '{"access_token": "e30.eyJleHAiOjEyfQ."}'"#).unwrap();
    assert_eq!((token.value.expose(), token.expires), ("e30.eyJleHAiOjEyfQ.", Some(12_000)));
    assert_eq!(run("echo opaque").unwrap().expires, None);
    assert!(run("echo two words").is_err());
    assert!(run("echo opaque; exit 3").err().unwrap().to_string().contains("exit status: 3"));
}

#[test]
fn javas_file_and_kcats_describe_one_connection() {
    let [java, kcat] = ["java.properties", "kcat.conf"].map(|name| {
        let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/properties").join(name);
        let config =
            Settings::read(Some(&file), &Overrides::default(), None).unwrap().of_cluster(None).unwrap();
        (config.bootstrap_list(), config.login.unwrap())
    });
    assert_eq!(java, kcat);
}

#[test]
fn a_pkcs12_store_opens_however_it_is_protected_and_only_with_its_password() {
    let dir = tempfile::tempdir().unwrap();
    let openssl = |args: &str| {
        let output =
            std::process::Command::new("openssl").args(args.split_whitespace()).current_dir(&dir).output();
        Some(output.unwrap()).filter(|output| output.status.success()).expect(args).stdout
    };
    openssl(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=a -keyout key -out certificate",
    );
    for protection in ["", "-legacy", "-nomac", "-nomac -certpbe NONE", "-certpbe NONE -keypbe NONE"] {
        for password in ["", "secret", "pässwört"] {
            let store = openssl(&format!(
                "pkcs12 -export -inkey key -in certificate -passout pass:{password} {protection}"
            ));
            let (key, chain) = stores::key(&store, Some(password), None).expect(protection);
            assert!(chain[0].public_key().unwrap().public_eq(&key));
            assert_eq!(stores::certificates(&store, Some(password)).unwrap(), chain);
            let wrong = stores::key(&store, Some("wrong"), None);
            assert!(matches!(wrong, Err(error::StoreProblem::Password)), "{protection}");
        }
    }
}
