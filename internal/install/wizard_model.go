package install

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"samovar/internal/config"
	"samovar/internal/llm"
)

const (
	defaultOllamaURL = "http://127.0.0.1:11434"
	// modelListTimeout is short because the list is only a convenience.
	modelListTimeout = 3 * time.Second
	maxListedModels  = 20
)

// modelSource is a model provider that the wizard offers.
type modelSource struct {
	label string
	// detected describes the key or server detected for this provider, or is "".
	detected string
	ask      func(context.Context) (config.Model, error)
}

func (w *wizard) askModel(ctx context.Context) error {
	sources := w.listModelSources(ctx)
	var labels []string
	for _, s := range sources {
		labels = append(labels, strings.TrimSuffix(s.label+": "+s.detected, ": "))
	}
	chosenIndex := max(0, slices.IndexFunc(sources, func(s modelSource) bool { return s.detected != "" }))
	for {
		printLine("Which model does the work?")
		var err error
		if chosenIndex, err = w.choose(ctx, "Model", append(labels, "Decide later"), chosenIndex); err != nil ||
			chosenIndex == len(sources) {
			return err
		}
		m, err := sources[chosenIndex].ask(ctx)
		if err != nil {
			return err
		}
		err = w.probeModel(ctx, &m)
		if ctx.Err() != nil {
			return ErrWizardAborted
		} else if err == nil {
			w.answers.Model = m
			return nil
		}
	}
}

// probeModel prints the result, and sets m.API if the server needs the other API.
func (w *wizard) probeModel(ctx context.Context, m *config.Model) error {
	probedModel := *m
	probedModel.APIKey = cmp.Or(m.APIKey, w.detected.GetAPIKey(m.Provider))
	printLine("  Trying %s with one small tool call…", m.Name)
	warnings, err := llm.Probe(ctx, probedModel)
	if err == nil {
		printSuccess("it answers")
	} else if ctx.Err() == nil {
		printFailure(err)
	}
	for _, warning := range warnings {
		printLine("  ! %s", warning)
	}
	if rejection, ok := errors.AsType[*llm.Error](err); ok && rejection.SuggestedAPI != "" && m.API == "" {
		m.API = string(rejection.SuggestedAPI)
		printLine("  Setting model.api to %s.", m.API)
		return w.probeModel(ctx, m)
	}
	return err
}

func (w *wizard) listModelSources(ctx context.Context) (sources []modelSource) {
	if m := w.detected.Config.Model; m.Name != "" {
		sources = append(sources, modelSource{
			m.Provider + "/" + m.Name, "found in SAMOVAR_MODEL", func(context.Context) (config.Model, error) {
				return config.Model{Provider: m.Provider, Name: m.Name, BaseURL: m.BaseURL}, nil
			},
		})
	}
	ollama := modelSource{label: "Ollama", ask: w.askOllama}
	if names := listModels(ctx, w.getOllamaURL()+"/v1", ""); len(names) > 0 {
		ollama.detected = "running at " + w.getOllamaURL()
	}
	return append(sources,
		w.newHostedSource("Anthropic", "anthropic", "ANTHROPIC_API_KEY"),
		w.newHostedSource("OpenAI", "openai", "OPENAI_API_KEY"), ollama,
		modelSource{
			label: "Another OpenAI-compatible server (llama.cpp, vLLM, Kimi, OpenRouter…)", ask: w.askCompatible,
		},
	)
}

func (w *wizard) newHostedSource(label, provider, variable string) modelSource {
	s := modelSource{label: label}
	if w.detected.GetAPIKey(provider) != "" {
		s.detected = "found " + variable
	}
	s.ask = func(ctx context.Context) (m config.Model, err error) {
		m.Provider, m.BaseURL = provider, w.detected.Config.Model.BaseURL
		hasKey := false
		if s.detected != "" {
			hasKey, err = w.confirm(ctx, "Use the key in "+variable+"?")
		}
		for ; err == nil && !hasKey; hasKey = m.APIKey != "" {
			m.APIKey, err = w.readLine(ctx, "API key (not shown): ", true)
		}
		if err == nil {
			m.Name, err = w.askModelName(ctx, llm.SuggestedModels[provider], nil)
		}
		return m, err
	}
	return s
}

func (w *wizard) getOllamaURL() string { return cmp.Or(w.detected.OllamaURL(), defaultOllamaURL) }

func (w *wizard) askOllama(ctx context.Context) (m config.Model, err error) {
	m.Provider = "ollama"
	if m.BaseURL, err = w.askURL(ctx, "Ollama's address", w.getOllamaURL()); err == nil {
		m.Name, err = w.askModelName(ctx, "", listModels(ctx, m.BaseURL+"/v1", ""))
	}
	return m, err
}

func (w *wizard) askCompatible(ctx context.Context) (m config.Model, err error) {
	m.Provider = "openai"
	if m.BaseURL, err = w.askURL(ctx, "Its address, such as http://127.0.0.1:8000/v1",
		cmp.Or(w.lastModelURL, w.detected.Config.Model.BaseURL)); err != nil {
		return m, err
	}
	w.lastModelURL = m.BaseURL
	if m.APIKey, err = w.readLine(ctx, "API key, if it needs one (not shown): ", true); err != nil {
		return m, err
	}
	if m.APIKey == "" && w.detected.GetAPIKey(m.Provider) != "" {
		m.APIKey = config.PlaceholderKey
	}
	modelNames := listModels(ctx, m.BaseURL, m.APIKey)
	if hasPath := strings.Count(m.BaseURL, "/") > 2; !hasPath && modelNames == nil {
		m.BaseURL += "/v1"
		modelNames = listModels(ctx, m.BaseURL, m.APIKey)
	}
	m.Name, err = w.askModelName(ctx, "", modelNames)
	return m, err
}

func (w *wizard) askURL(ctx context.Context, question, defaultURL string) (address string, err error) {
	err = w.ask(ctx, question, defaultURL, func(answer string) (err error) {
		address, err = config.ValidateValue(answer, "url")
		return err
	})
	return address, err
}

// askModelName accepts a model name or a 1-based index into modelNames.
func (w *wizard) askModelName(ctx context.Context, defaultName string, modelNames []string) (name string, err error) {
	if len(modelNames) > maxListedModels {
		modelNames = nil
	}
	for i, name := range modelNames {
		printLine("  %d) %s", i+1, name)
		defaultName = cmp.Or(defaultName, name)
	}
	err = w.ask(ctx, "Model name", defaultName, func(answer string) error {
		name = answer
		if n, err := strconv.Atoi(answer); err == nil && len(modelNames) > 0 {
			if n < 1 || n > len(modelNames) {
				return fmt.Errorf("type a name, or a number from 1 to %d", len(modelNames))
			}
			name = modelNames[n-1]
		}
		return nil
	})
	return name, err
}

// listModels queries the OpenAI-compatible /models endpoint, which Ollama also serves. It returns nil on any error.
func listModels(ctx context.Context, base, key string) (names []string) {
	ctx, cancel := context.WithTimeout(ctx, modelListTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, base+"/models", nil)
	if err != nil {
		return nil
	}
	if key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	var list struct{ Data []struct{ ID string } }
	_ = json.NewDecoder(io.LimitReader(response.Body, 8<<20)).Decode(&list)
	for _, m := range list.Data {
		names = append(names, m.ID)
	}
	return names
}
