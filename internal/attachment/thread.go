package attachment

import "samovar/internal/thread"

// ConvertPosts returns the posts of conversation that are not Samovar's own, which have no images.
func ConvertPosts(conversation []thread.Post) []Post {
	var posts []Post
	for _, p := range conversation {
		if p.FromBot {
			continue
		}
		post := Post{Body: p.Raw}
		for _, a := range p.Attachments {
			post.Attachments = append(post.Attachments, File(a))
		}
		posts = append(posts, post)
	}
	return posts
}
