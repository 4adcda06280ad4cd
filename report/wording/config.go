package wording

import (
	"github.com/ssa-preflight/ssa-preflight/internal/model/message"
)

var configTexts = texts{
	message.ChangedOnlyLacksBase: say(
		"There is no base to compare with, so every object was checked despite `--changed-only`."),
	message.BaseConfigUnread: say(
		"The base's config file cannot be read, so the defaults stand in for it: {{code .Detail}}"),
	message.TargetsWithoutCluster: say(
		"Left out {{codes .Names}}: a target with `cluster: none` is checked only against a base."),
	message.GateFromBase: say(
		"`failOn` comes from the base's config file. The new value counts once this change is merged."),
	message.ManagerFromBase: say(
		"The deployer and the manager of {{code .Name}} come from the base's config file. " +
			"The new ones count once this change is merged."),

	message.BaseConfigAbsent: say("the base's config file is not at hand, so this change's own was used"),
	message.SettingsAltered:  say("this change itself alters the settings of {{code .Name}} in the config file"),
	message.TargetDropped:    say("this change removes the target {{code .Name}}, which was not checked"),
}
