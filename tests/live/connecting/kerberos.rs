//! Kerberos, against MIT's KDC and a real broker. docs/testing.md lists the packages that it needs.

use std::fs;
use std::net::{TcpStream, UdpSocket};

use super::*;

const MAKE_REALM: &str = "
kdb5_util create -s -P master
for principal in kafka/127.0.0.1 reader; do
  kadmin.local addprinc -randkey $principal
  kadmin.local ktadd -k ${principal%/*}.keytab $principal
done";

#[test]
fn a_java_kerberos_file_logs_in_with_its_keytab() {
    let (dir, kdc_port, port) = (scratch_dir(), free_port(), free_port());
    // The KDC insists on a UDP port too, and `free_port` holds the one of its own number.
    let unused = UdpSocket::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let (here, settings) = (dir.display(), dir.join("krb5.conf"));
    let realm = format!(
        "[libdefaults]\ndefault_realm = TEST\ndns_canonicalize_hostname = false\nrdns = false\ndns_lookup_kdc = false\n\
         udp_preference_limit = 1\ndefault_ccache_name = FILE:{here}/tickets\n\
         [realms]\nTEST = {{\nkdc = 127.0.0.1:{kdc_port}\nkdc_listen = {unused}\n\
         kdc_tcp_listen = 127.0.0.1:{kdc_port}\ndatabase_name = {here}/principals\nkey_stash_file = {here}/stash\n}}\n"
    );
    fs::write(&settings, realm).unwrap();
    let in_realm = |run: Invocation| {
        run.env("KRB5_CONFIG", &settings).env("KRB5_KDC_PROFILE", &settings).current_dir(&dir)
    };
    in_realm(bash(MAKE_REALM)).run().exits(0);
    let _kdc = in_realm(bash("exec krb5kdc -n")).spawn();
    eventually(PATIENCE, "the KDC listens", || TcpStream::connect(("127.0.0.1", kdc_port)).is_ok());

    let jaas = |keytab: &str, principal: &str| {
        let options =
            format!("useKeyTab=true storeKey=true keyTab=\"{here}/{keytab}\" principal=\"{principal}@TEST\"");
        format!("com.sun.security.auth.module.Krb5LoginModule required {options};")
    };
    let broker = Broker::builder()
        .listeners(&[("SASL_PLAINTEXT", port)])
        .set(
            "listener.security.protocol.map",
            "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT",
        )
        .set("sasl.kerberos.service.name", "kafka")
        .set("listener.name.sasl_plaintext.gssapi.sasl.jaas.config", jaas("kafka.keytab", "kafka/127.0.0.1"))
        .jvm_option(&format!("-Djava.security.krb5.conf={}", settings.display()))
        .start();
    let topic = many_segments(broker.topic("kerberos"));
    let check = |principal| {
        let login = jaas("reader.keytab", principal);
        let file = format!(
            "security.protocol=SASL_PLAINTEXT\nsasl.kerberos.service.name=kafka\nsasl.jaas.config={login}\n"
        );
        in_realm(cleanpoint(["check", "-b", &format!("127.0.0.1:{port}"), "-t", &topic.name, "-F", "-"]))
            .stdin(file)
            .json()
            .run()
    };
    refused(check("stranger"), "the login failed");
    assert_eq!(counts(check("reader")), MANY_SEGMENTS);
}
