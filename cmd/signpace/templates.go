package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/signpace/signpace"
	"github.com/signpace/signpace/internal/vendors"
)

func newTemplatesCommand(known vendors.List) *cobra.Command {
	conn := connection{known: known}
	var search string
	cmd := &cobra.Command{
		Use:   "templates [ID...]",
		Short: "List the account's templates, with their slots and labels",
		Long: `Templates shows what a sheet for signpace bulk --template needs: each template's
id, the columns for its slots, and the labels of the fields that a column can fill.
It shows all templates, or those with the given ids, and takes a request for each.
The key is read from ` + keyVariable + `.` + loginHelp(known),
		Example: `  signpace templates --provider documenso
  signpace templates --provider docusign --search offer`,
		RunE: func(cmd *cobra.Command, ids []string) error {
			if search != "" && len(ids) > 0 {
				return errors.New("give either --search or ids, not both; quote a search that has spaces, as in --search 'job offer'")
			}
			client, release, err := conn.connect(cmd.Context(), newProgress(cmd.ErrOrStderr()).hook())
			if err != nil {
				return err
			}
			defer release()
			if len(ids) == 0 {
				return listTemplates(cmd.Context(), cmd.OutOrStdout(), client, search)
			}
			for _, id := range ids {
				template, err := client.Templates.Get(cmd.Context(), id)
				if err != nil {
					return err
				}
				printTemplate(cmd.OutOrStdout(), template)
			}
			return nil
		},
	}
	conn.addFlags(cmd, known.Where(listsTemplates).Names())
	conn.addRedisFlag(cmd)
	cmd.Flags().StringVar(&search, "search", "", "show only the templates that the vendor finds for this `text`")
	return cmd
}

func listsTemplates(v vendors.Vendor) bool {
	_, lists := v.Provider.(signpace.TemplateLister)
	return lists
}

// listTemplates reads each template by itself too, because a list leaves out the fields.
func listTemplates(ctx context.Context, out io.Writer, client *signpace.Client, search string) error {
	if profile := client.Profile(); !profile.Offers.ListTemplates {
		return fmt.Errorf("%s has no known way to list templates; find the id and the labels in its web app", profile.Name)
	}
	shown, unread := 0, 0
	for listed, err := range client.Templates.List(ctx, signpace.TemplateListParams{Search: search}) {
		if err != nil {
			return err
		}
		shown++
		template, err := client.Templates.Get(ctx, listed.ID)
		switch {
		case errors.Is(err, signpace.ErrNotFound), errors.Is(err, signpace.ErrInvalidRequest): // the others may still be readable
			unread++
			say(out, "%s: %s", listed.ID, listed.Title)
			say(out, "  It could not be read: %s", brief(err))
			say(out, "")
		case err != nil:
			return err
		default:
			printTemplate(out, template)
		}
	}
	say(out, "Found %s.", count(shown, "template"))
	if unread > 0 {
		return exitError{fmt.Errorf("%s could not be read; see above", count(unread, "template")), exitRowsFailed}
	}
	return nil
}

func printTemplate(out io.Writer, t *signpace.Template) {
	say(out, "%s: %s", t.ID, cmp.Or(t.Title, "(no title)"))
	for i, slot := range t.Slots {
		columns := "email, name"
		if i > 0 {
			columns = fmt.Sprintf("email%d, name%d", i+1, i+1)
		}
		say(out, "  Slot %q: columns %s", slot, columns)
	}
	for _, f := range t.Fields {
		say(out, "  Label %q: %s", f.Label, describeTemplateField(f))
	}
	if len(t.Fields) == 0 {
		say(out, "  No field can be prefilled.")
	}
	say(out, "")
}

func describeTemplateField(f signpace.TemplateField) string {
	parts := []string{string(f.Type)}
	switch {
	case f.Type == signpace.FieldDate:
		parts[0] += " as YYYY-MM-DD"
	case f.Type == signpace.FieldCheckbox && len(f.Options) > 1:
		parts[0] += fmt.Sprintf(" with any of %q, one on each line", f.Options)
	case len(f.Options) > 0:
		parts[0] += fmt.Sprintf(" with one of %q", f.Options)
	}
	if f.ReadOnly {
		parts = append(parts, "read-only")
	}
	if f.Required {
		parts = append(parts, "required")
	}
	if f.Value != "" {
		parts = append(parts, fmt.Sprintf("%q by default", f.Value))
	}
	if f.Slot != "" {
		parts = append(parts, fmt.Sprintf("for %q", f.Slot))
	}
	return strings.Join(parts, ", ")
}
