package limitheader

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"

	"github.com/dunglas/httpsfv"
)

// readCombined reads the RateLimit field: a dictionary in draft 7, a list of
// named items from draft 8 on.
func (p *parser) readCombined(lines []string) {
	if len(lines) == 0 {
		return
	}
	if list, err := httpsfv.UnmarshalList(padKeys(lines)); err == nil {
		for _, member := range list {
			if item, ok := member.(httpsfv.Item); ok && nameOf(item) != "" {
				p.readItem(item)
			}
		}
	} else if dict, err := httpsfv.UnmarshalDictionary(lines); err == nil {
		p.draft("").merge(entry(dict, "limit"), entry(dict, "remaining"), entry(dict, "reset"))
	}
}

func (p *parser) readItem(item httpsfv.Item) {
	name := nameOf(item)
	role, _ := meaning(name)
	d := p.draft(name)
	d.merge(Absent, param(item, "r"), param(item, "t"))
	d.Label = partitionKey(item)
	d.PerRoute = role != periodRole
}

// merge leaves alone what only the separate headers of the same reply gave.
func (o *Observation) merge(limit, remaining, reset int) {
	setCount(&o.Limit, limit)
	setCount(&o.Remaining, remaining)
	if reset != Absent {
		o.Reset = delta(seconds(float64(reset)))
	}
}

// readPolicies adds quota and window to the limits already read. A policy with
// no state beside it is only advice, and is dropped.
func (p *parser) readPolicies(lines []string) {
	if len(lines) == 0 {
		return
	}
	if len(lines) == 1 {
		// The usual "60;w=60" arrives with every reply, and needs no allocation.
		if quota, window, ok := strings.Cut(lines[0], ";w="); ok {
			q, quotaErr := strconv.Atoi(quota)
			w, windowErr := strconv.Atoi(window)
			if quotaErr == nil && windowErr == nil {
				p.applyPolicy("", "", q, w)
				return
			}
		}
	}
	list, err := httpsfv.UnmarshalList(padKeys(lines))
	if err != nil {
		return
	}
	for _, member := range list {
		item, ok := member.(httpsfv.Item)
		if !ok {
			continue
		}
		name := nameOf(item)
		switch {
		case !countsRequests(item):
			p.Limits = slices.DeleteFunc(p.Limits, func(o Observation) bool { return name != "" && o.Name == name })
		case name == "":
			p.applyPolicy("", "", integer(item), param(item, "w"))
		default:
			p.applyPolicy(name, partitionKey(item), param(item, "q"), param(item, "w"))
		}
	}
}

// applyPolicy matches a policy by its name and partition key or, in the early drafts, by its quota.
func (p *parser) applyPolicy(name, key string, quota, window int) {
	for i := range p.Limits {
		o := &p.Limits[i]
		if quota < 0 || o.Name != name || name == "" && o.Limit != quota {
			continue
		}
		if key != "" && o.Label != "" && key != o.Label {
			continue
		}
		o.Limit = quota
		o.Label = cmp.Or(o.Label, key)
		if window > 0 {
			o.Window = min(seconds(float64(window)), LongestWindow)
		}
	}
}

func countsRequests(policy httpsfv.Item) bool {
	unit, stated := policy.Params.Get("qu")
	return !stated || text(unit) == "requests" || text(unit) == "request"
}

func partitionKey(item httpsfv.Item) string {
	value, _ := item.Params.Get("pk")
	if key, ok := value.([]byte); ok {
		return label(base64.RawStdEncoding.EncodeToString(key))
	}
	return label(text(value))
}

// padKeys adds the base64 padding that some servers leave off a partition key.
// Without it, httpsfv rejects the whole field.
func padKeys(lines []string) []string {
	const opening = "pk=:"
	if !slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, opening) }) {
		return lines
	}
	parts := strings.Split(strings.Join(lines, ","), opening)
	for i := 1; i < len(parts); i++ {
		if key, rest, closed := strings.Cut(parts[i], ":"); closed {
			parts[i] = key + strings.Repeat("=", (4-len(key)%4)%4) + ":" + rest
		}
	}
	return []string{strings.Join(parts, opening)}
}

func nameOf(item httpsfv.Item) string { return strings.ToLower(text(item.Value)) }

// text returns the value of a string or a token, and "" for anything else.
func text(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case httpsfv.Token:
		return string(value)
	}
	return ""
}

func integer(item httpsfv.Item) int {
	if n, ok := item.Value.(int64); ok {
		return clampCount(n)
	}
	return Absent
}

func param(item httpsfv.Item, key string) int {
	value, _ := item.Params.Get(key)
	return integer(httpsfv.Item{Value: value})
}

func entry(dict *httpsfv.Dictionary, key string) int {
	member, _ := dict.Get(key)
	item, _ := member.(httpsfv.Item)
	return integer(item)
}
