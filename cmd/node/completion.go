package main

import (
	_ "embed"
	"strings"
	"text/template"

	"github.com/alecthomas/kong"
)

//go:embed completion.tmpl
var completionScripts string

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (completionCommand) Help() string {
	return `Examples:

	source <(braid completion bash)
	braid completion zsh > "${fpath[1]}/_braid"
	braid completion fish > ~/.config/fish/completions/braid.fish`
}

func (c completionCommand) Run(ctx *kong.Context) error {
	scripts, err := template.New("").Funcs(template.FuncMap{
		"choices": func(value *kong.Value) string { return strings.ReplaceAll(value.Enum, ",", " ") },
		// Each shell has its own escapes, and a description can do without these.
		"brief": strings.NewReplacer("'", "’", "[", "", "]", "", ":", "").Replace,
	}).Parse(completionScripts)
	if err != nil {
		return err
	}
	return scripts.ExecuteTemplate(ctx.Stdout, c.Shell, ctx.Model.Node)
}
