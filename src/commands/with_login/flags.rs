use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use clap::Args;

use super::{Handover, HandoverError};
use crate::Result;
use crate::commands::flags::connection::ConnectionArgs;
use crate::output::Status;

/// Run kcat, rpk or one of Kafka's tools with the login of -F and -X
///
/// The commands that findings print use it on a secured cluster, where the tool could not read the login as it is.
/// The tool still needs its own flag for the brokers, and its exit status is the result.
#[derive(Debug, Args)]
#[command(after_help = "\
Example:
  cleanpoint with-login -b kafka:9093 -F client.properties kcat -L -b kafka:9093")]
pub(crate) struct WithLogin {
    /// The tool and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "TOOL")]
    words: Vec<OsString>,
    #[command(flatten)]
    connection: ConnectionArgs,
}

impl WithLogin {
    pub fn run(self) -> Result<Status> {
        let config = self.connection.connection()?.config()?;
        let (program, arguments) = (&self.words[0], &self.words[1..]);
        let tool = Path::new(program).file_name().unwrap_or_default().to_string_lossy().into_owned();
        let settings = config.librdkafka()?;
        let mut handover =
            Handover { config: &config, settings, command: Command::new(program), files: Vec::new() };
        match tool.as_str() {
            "kcat" | "kafkacat" => handover.for_kcat()?,
            "rpk" => handover.for_rpk()?,
            name if name.starts_with("kafka-") => handover.for_java()?,
            _ => return Err(HandoverError::UnknownTool(tool).into()),
        }
        let cause = handover.command.args(arguments).exec();
        Err(HandoverError::Run { tool, cause }.into())
    }
}
