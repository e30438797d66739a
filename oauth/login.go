package oauth

import (
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/signpace/signpace"
)

// A Login is a customer's consent: their tokens, and the account that they are for.
//
// To keep it, pass it to database/sql as the value of a text column, or use [Login.MarshalBinary]. Guard
// that value as you would a password. Nothing else shows the tokens: not fmt, slog or encoding/json.
type Login struct {
	accountID string
	accounts  []signpace.OAuthAccount
	// secret is a function so that printing a struct that holds a Login can't show the tokens.
	secret func() tokens
}

// tokens is the part of a login that a renewal replaces.
type tokens struct {
	Access  string    `json:"access_token"`
	Refresh string    `json:"refresh_token"`
	Expiry  time.Time `json:"expiry,omitzero"` // of the access token; zero if the vendor did not say
}

func (t tokens) expiresWithin(d time.Duration) bool {
	return !t.Expiry.IsZero() && time.Until(t.Expiry) <= d
}

func (l Login) tokens() tokens {
	if l.secret == nil {
		return tokens{}
	}
	return l.secret()
}

func (l Login) with(t tokens) Login {
	l.secret = func() tokens { return t }
	return l
}

// Account returns the account that the login's clients use. At first that is the customer's default.
// It is zero if they have several and no default, until you [Login.Choose] one.
func (l Login) Account() signpace.OAuthAccount {
	for _, account := range l.accounts {
		if account.ID == l.accountID {
			return account
		}
	}
	return signpace.OAuthAccount{}
}

// Accounts returns all the accounts that the customer had when they consented.
func (l Login) Accounts() []signpace.OAuthAccount { return slices.Clone(l.accounts) }

// Choose returns the login for another of its [Login.Accounts]. Keep only one of the two, because they
// share a refresh token. To use a second account as well, have the customer consent again.
func (l Login) Choose(accountID string) (Login, error) {
	for _, account := range l.accounts {
		if strings.EqualFold(account.ID, accountID) {
			l.accountID = account.ID
			return l, nil
		}
	}
	return Login{}, &signpace.Error{Kind: signpace.ErrNotFound, Message: "oauth: the login has no account with that id"}
}

// String names the account, and no token.
func (l Login) String() string { return "login to account " + l.accountID }

// LogValue logs what String returns.
func (l Login) LogValue() slog.Value { return slog.StringValue(l.String()) }

// MarshalJSON fails. JSON with the tokens could end up in a log, and JSON without them would lose the login.
func (Login) MarshalJSON() ([]byte, error) {
	return nil, errors.New("oauth: a Login has no JSON form; store the result of MarshalBinary")
}

// formatVersion must rise with any change that an earlier release would misread. Later releases must
// keep reading the earlier versions.
const formatVersion = 1

type storedLogin struct {
	Version   int             `json:"version"`
	AccountID string          `json:"account_id"`
	Accounts  []storedAccount `json:"accounts"`
	tokens
}

type storedAccount struct {
	ID      string `json:"id"`
	BaseURL string `json:"base_url"`
	Default bool   `json:"default,omitempty"`
}

// MarshalBinary returns the whole login as UTF-8 text, with its tokens unencrypted. Every later release reads it.
func (l Login) MarshalBinary() ([]byte, error) {
	if l.secret == nil {
		return nil, errors.New("oauth: the login is empty")
	}
	stored := storedLogin{Version: formatVersion, AccountID: l.accountID, tokens: l.tokens()}
	for _, account := range l.accounts {
		stored.Accounts = append(stored.Accounts, storedAccount(account))
	}
	return json.Marshal(stored)
}

// UnmarshalBinary reads what [Login.MarshalBinary] returned.
func (l *Login) UnmarshalBinary(data []byte) error {
	var stored storedLogin
	err := json.Unmarshal(data, &stored) // its error may quote the data, so it is not passed on
	if stored.Version > formatVersion {
		return fmt.Errorf("oauth: the login has format %d and this release reads %d: upgrade signpace", stored.Version, formatVersion)
	}
	if err != nil || stored.Version < 1 || stored.Access == "" {
		return errors.New("oauth: the value is damaged, or is not a saved login")
	}
	*l = Login{accountID: stored.AccountID}.with(stored.tokens)
	for _, account := range stored.Accounts {
		l.accounts = append(l.accounts, signpace.OAuthAccount(account))
	}
	return nil
}

// Value implements [driver.Valuer], for a text column.
func (l Login) Value() (driver.Value, error) {
	data, err := l.MarshalBinary()
	return string(data), err
}

// Scan implements sql.Scanner. NULL gives the zero Login, which counts as a revoked one.
func (l *Login) Scan(column any) error {
	switch value := column.(type) {
	case nil:
		*l = Login{}
		return nil
	case string:
		return l.UnmarshalBinary([]byte(value))
	case []byte:
		return l.UnmarshalBinary(value)
	}
	return fmt.Errorf("oauth: a login needs a text column, not %T", column)
}
